// Keeps the filter, the open releases and the scroll position in the fragment of the URL. That also works for a file,
// and reaches no server.

interface View {
  filter: string;
  state: string;
  /** The keys of the open releases. Undefined leaves open those that the page came with. */
  open?: Set<string>;
  /** The release at the top of the window, or `TOP`, and how many pixels of it are scrolled past. */
  at?: string;
  offset: number;
}

const TOP = 'top';

/** Shows the view that the URL describes, and from then on writes the reader's choices to the URL. */
export function enableView(): void {
  const showAddress = (): void => {
    Object.assign(view, parse());
    applyView();
    returnToPlace();
  };
  enableFilter();
  enableScrolling();
  showAddress();
  enableOpening();
  addEventListener('popstate', showAddress);
}

/** Opens, closes and filters the rows as the view says. */
export function applyView(): void {
  const keys = view.open ?? openAtFirst;
  for (const row of releaseRows()) row.open = keys.has(row.dataset.key ?? '');
  applyFilter();
  const listed = new Set(releaseRows().map(({ dataset }) => dataset.key));
  const unknown = [...(view.open ?? [])].filter((key) => !listed.has(key));
  say(
    byId('unknown'),
    unknown.length > 0 ? `This page does not list ${unknown.join(', ')}, which the link names.` : '',
  );
  byId('unknown').hidden = unknown.length === 0;
}

function parse(): View {
  const query = new URLSearchParams(location.hash.slice(1));
  return {
    filter: query.get('q') ?? '',
    state: query.get('state') ?? 'all',
    open: query.has('open') ? new Set(query.getAll('open').filter(Boolean)) : undefined,
    at: query.get('at') ?? undefined,
    offset: Number(query.get('y')) || 0,
  };
}

const view: View = parse();

/** Writes the view to the URL. `push` makes a step for Back to undo. */
function writeAddress(how: 'push' | 'replace'): void {
  const { filter, state, open, at, offset } = view;
  const query = new URLSearchParams();
  if (filter) query.set('q', filter);
  if (state !== 'all') query.set('state', state);
  if (open) for (const key of open.size > 0 ? open : ['']) query.append('open', key);
  // Without a place, a link goes to its open release.
  if (at !== TOP ? at : open?.size) query.set('at', at ?? TOP);
  if (offset) query.set('y', String(offset));
  const fragment = query.toString().replaceAll('%2F', '/');
  if (fragment === location.hash.slice(1)) return;
  history[how === 'push' ? 'pushState' : 'replaceState'](null, '', `#${fragment}`);
}

/** Returns the element with this id, or throws. */
export function byId(id: string): HTMLElement {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no element #${id}. Reload it.`);
  return element;
}

/** Sets a node's text if it differs. Writing the same text again would make a screen reader repeat it. */
export function say(node: Node | null, text: string): void {
  if (node && node.textContent !== text) node.textContent = text;
}

function releaseRows(): HTMLDetailsElement[] {
  return [...document.querySelectorAll<HTMLDetailsElement>('#releases > details')];
}

/** Browsers limit how often the address may be rewritten. */
const WRITE_DELAY_MS = 150;

/** Where the script left the window. Scrolling that ends there was not the reader's. */
let settledAt = 0;
let writing: number | undefined;

/** How much of the window the bar at its top covers. In a narrow window that is only the header. */
function covered(): number {
  const bar = byId('top');
  return bar.offsetHeight || (bar.querySelector('header')?.offsetHeight ?? 0);
}

/** Records the scroll position by a release and not in pixels, so that it holds when the rows above change. */
function notePlace(): void {
  const edge = covered();
  const row = scrollY > 0 && releaseRows().find((one) => !one.hidden && one.getBoundingClientRect().bottom > edge);
  view.at = row ? row.dataset.key : TOP;
  view.offset = row ? Math.round(edge - row.getBoundingClientRect().top) : 0;
  settledAt = scrollY;
}

const placeKey = (): string => view.at ?? [...(view.open ?? [])][0] ?? TOP;

function placeRow(): HTMLElement | undefined {
  const key = placeKey();
  return releaseRows().find(({ dataset, hidden }) => dataset.key === key && !hidden);
}

function returnToPlace(): void {
  const row = placeRow();
  scrollTo(0, row ? scrollY + row.getBoundingClientRect().top - covered() + view.offset : 0);
  settledAt = scrollY;
}

/** True until an update lists the release that the reader had scrolled to. A short list must not lose that position. */
let isReturning = true;

/** Keeps the reader's scroll position after a live update. `isPartial` says that not every release is listed yet. */
export function keepPlace(update: Record<'isNewProcess' | 'isPartial' | 'hasNewRows', boolean>): void {
  if (isReturning || update.isPartial || update.isNewProcess) {
    if (update.hasNewRows) returnToPlace();
    const isListed = placeKey() === TOP || placeRow() !== undefined;
    isReturning = !isListed || update.isPartial;
  } else if (update.hasNewRows) {
    // A release that is healed moves far down the list. The window must not follow it.
    notePlace();
    writeAddress('replace');
  }
}

function enableScrolling(): void {
  history.scrollRestoration = 'manual';
  const measure = (): void => document.documentElement.style.setProperty('--top', `${covered()}px`);
  const observer = new ResizeObserver(measure);
  for (const part of document.querySelectorAll('#top, header')) observer.observe(part);
  addEventListener('scroll', () => {
    if (scrollY === settledAt) return;
    notePlace();
    clearTimeout(writing);
    writing = setTimeout(() => writeAddress('replace'), WRITE_DELAY_MS);
  });
}

const openAtFirst = new Set(releaseRows().flatMap(({ open, dataset }) => (open && dataset.key) || []));

function record({ open, dataset: { key = '' } }: HTMLDetailsElement): void {
  const keys = new Set(view.open ?? openAtFirst);
  if (keys.has(key) === open) return;
  writeAddress('replace');
  if (open) keys.add(key);
  else keys.delete(key);
  view.open = keys;
  notePlace();
  writeAddress('push');
}

const shownRows = (): HTMLDetailsElement[] => releaseRows().filter(({ hidden }) => !hidden);
const isAllOpen = (): boolean => shownRows().length > 0 && shownRows().every(({ open }) => open);
const labelOpenAll = (): void => say(byId('open-all'), isAllOpen() ? 'Close all' : 'Open all');

/** Opens or closes the rows that the filter shows, as one step for Back. */
function toggleAll(): void {
  const [keys, opens] = [new Set(view.open ?? openAtFirst), !isAllOpen()];
  for (const { dataset } of shownRows()) keys[opens ? 'add' : 'delete'](dataset.key ?? '');
  writeAddress('replace');
  view.open = keys;
  applyView();
  notePlace();
  writeAddress('push');
}

function enableOpening(): void {
  byId('open-all').addEventListener('click', toggleAll);
  // The `toggle` event comes late, and an update in between would undo the reader's click.
  new MutationObserver((changes) => {
    for (const { target } of changes) if (target instanceof HTMLDetailsElement) record(target);
    labelOpenAll();
  }).observe(byId('releases'), { subtree: true, attributeFilter: ['open'] });
}

const tiles = [...document.querySelectorAll<HTMLButtonElement>('.tile')];
const filter = document.querySelector<HTMLInputElement>('#filter');
/** By the first node of a row's first part, which an update replaces. */
const texts = new WeakMap<Node, string>();
/** The address after the last letter typed, so that Back undoes a whole filter and not one letter. */
let typedAt: string | undefined;

/** Only releases have states. Any other row is in all of them. */
const isIn = ({ dataset }: HTMLElement, state: string): boolean =>
  state === 'all' || !dataset.states || dataset.states.split(' ').includes(state);

/** Returns the text to search in a row, without the buttons and table headings that every change has. */
function textOf(row: HTMLElement): string {
  const key = row.firstChild?.firstChild ?? row;
  const known = texts.get(key);
  if (known !== undefined) return known;
  const copy = document.importNode(row, true);
  for (const part of copy.querySelectorAll('.commands, thead')) part.remove();
  for (const part of copy.querySelectorAll<HTMLElement>('td, th, p, h3, .line, .facts, [data-terms]'))
    part.append(` ${part.dataset.terms ?? ''} `);
  const text = copy.textContent.toLowerCase();
  texts.set(key, text);
  return text;
}

const nameOf = (row: HTMLElement): string | undefined => row.querySelector('.name')?.textContent.toLowerCase();

/** Hides the rows that do not match the filter or the chosen state, and updates the counts. */
function applyFilter(): void {
  if (!tiles.some(({ value }) => value === view.state)) view.state = 'all';
  if (filter && filter.value !== view.filter) filter.value = view.filter;
  const words = view.filter.toLowerCase().match(/\S+/g) ?? [];
  const releases = releaseRows();
  // A release's whole name means that release, and not also those whose names begin with it.
  const names = new Set(releases.map(nameOf));
  const matches = (row: HTMLElement, word: string): boolean =>
    names.has(word) ? nameOf(row) === word : textOf(row).includes(word);
  for (const row of document.querySelectorAll<HTMLElement>('.list > *'))
    row.toggleAttribute('hidden', !(isIn(row, view.state) && words.every((word) => matches(row, word))));
  labelOpenAll();
  for (const tile of tiles) {
    tile.dataset.count = String(releases.filter((row) => isIn(row, tile.value)).length);
    say(tile.firstChild, tile.dataset.count);
    tile.setAttribute('aria-pressed', String(tile.value === view.state));
  }
  say(byId('matches'), `${releases.filter((row) => !row.hidden).length} of ${releases.length} shown`);
}

function choose(choice: { filter: string } | { state: string }, how: 'push' | 'replace'): void {
  // Back returns to where the reader had scrolled, which may not be written yet.
  if (how === 'push') writeAddress('replace');
  Object.assign(view, choice, { at: TOP, offset: 0 });
  applyFilter();
  returnToPlace();
  writeAddress(how);
}

function enableFilter(): void {
  for (const tile of tiles) {
    tile.disabled = false;
    tile.addEventListener('click', () => choose({ state: view.state === tile.value ? 'all' : tile.value }, 'push'));
  }
  filter?.addEventListener('input', () => {
    choose({ filter: filter.value }, typedAt === location.hash ? 'replace' : 'push');
    typedAt = location.hash;
  });
  filter?.addEventListener('change', () => {
    typedAt = undefined;
  });
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === filter || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    filter?.focus({ preventScroll: getComputedStyle(byId('top')).display !== 'contents' });
  });
  byId('search').hidden = false;
}
