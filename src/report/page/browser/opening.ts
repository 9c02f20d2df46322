import { view, writeAddress } from './address.js';
import { byId, releaseRows } from './dom.js';
import { notePlace } from './scroll.js';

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
