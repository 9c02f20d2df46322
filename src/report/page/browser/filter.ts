import { TOP, view, writeAddress } from './address.js';
import { byId, releaseRows, say } from './dom.js';
import { returnToPlace } from './place.js';

const tiles = [...document.querySelectorAll<HTMLButtonElement>('.tile')];
const filter = document.querySelector<HTMLInputElement>('#filter');
/** By the first node of a row's first part, which an update replaces. */
const texts = new WeakMap<Node, string>();
/** The address after the last letter typed, so that Back undoes a whole filter and not one letter. */
let typedAt: string | undefined;

/** Only releases have states. Any other row is in all of them. */
const isIn = ({ dataset }: HTMLElement, state: string): boolean =>
  state === 'all' || !dataset.states || dataset.states.split(' ').includes(state);

/** What a row says of the cluster, without the words that every change has around it. */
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

export function applyFilter(): void {
  if (!tiles.some(({ value }) => value === view.state)) view.state = 'all';
  if (filter && filter.value !== view.filter) filter.value = view.filter;
  const words = view.filter.toLowerCase().match(/\S+/g) ?? [];
  for (const row of document.querySelectorAll<HTMLElement>('.list > *'))
    row.toggleAttribute('hidden', !(isIn(row, view.state) && words.every((word) => textOf(row).includes(word))));
  const releases = releaseRows();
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

export function enableFilter(): void {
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
