// Keeps the reader's place in the address: how far the page is scrolled, and which releases are open.
import { TOP, view, writeAddress } from './address.js';
import { byId, releaseRows } from './dom.js';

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

/** The place is a release and not a number of pixels, so it holds when those above it change. */
export function notePlace(): void {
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

/** False if the release is not listed, as while a new process is still checking. */
export function hasPlace(): boolean {
  return placeKey() === TOP || placeRow() !== undefined;
}

export function returnToPlace(): boolean {
  const row = placeRow();
  scrollTo(0, row ? scrollY + row.getBoundingClientRect().top - covered() + view.offset : 0);
  settledAt = scrollY;
  return hasPlace();
}

export function enableScrolling(): void {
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

export function applyOpening(): void {
  const keys = view.open ?? openAtFirst;
  for (const row of releaseRows()) row.open = keys.has(row.dataset.key ?? '');
}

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

export function enableOpening(): void {
  // The `toggle` event comes late, and an update in between would undo the reader's click.
  new MutationObserver((changes) => {
    for (const { target } of changes) if (target instanceof HTMLDetailsElement) record(target);
  }).observe(byId('releases'), { subtree: true, attributeFilter: ['open'] });
}
