import { byId, say } from './dom.js';

const tiles = [...document.querySelectorAll<HTMLButtonElement>('.tile')];
const filter = document.querySelector<HTMLInputElement>('#filter');
let chosenState = 'all';

/** Only releases have states. Any other row is in all of them. */
const isIn = ({ dataset }: HTMLElement, state: string): boolean =>
  state === 'all' || !dataset.states || dataset.states.split(' ').includes(state);

export function applyFilter(): void {
  const words = filter?.value.toLowerCase().match(/\S+/g) ?? [];
  for (const row of document.querySelectorAll<HTMLElement>('.list > *')) {
    const text = words.length > 0 ? row.textContent.toLowerCase() : '';
    row.toggleAttribute('hidden', !(isIn(row, chosenState) && words.every((word) => text.includes(word))));
  }
  const releases = [...document.querySelectorAll<HTMLElement>('#releases > *')];
  for (const tile of tiles) {
    tile.dataset.count = String(releases.filter((row) => isIn(row, tile.value)).length);
    say(tile.firstChild, tile.dataset.count);
    tile.setAttribute('aria-pressed', String(tile.value === chosenState));
  }
  say(byId('matches'), `${releases.filter((row) => !row.hidden).length} of ${releases.length} shown`);
}

export function enableFilter(): void {
  for (const tile of tiles) {
    tile.disabled = false;
    tile.addEventListener('click', () => {
      chosenState = chosenState === tile.value ? 'all' : tile.value;
      applyFilter();
    });
  }
  filter?.addEventListener('input', applyFilter);
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === filter || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    filter?.focus();
  });
  byId('search').hidden = false;
  applyFilter();
}
