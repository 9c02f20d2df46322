import { UPDATES_PATH } from './model.js';

export const STANDINGS = {
  live: 'Live',
  checking: 'Not ready: still checking',
  silent: 'Out of touch: this may be out of date',
  standby: 'Standby: this process guards nothing. Open the page of the leader',
  lost: 'Connection lost: this may be out of date. Retrying',
} as const;

/** Runs in the browser. It is a string so that no build step can change it; test/page runs it in Chromium. */
export const SCRIPT = `
'use strict';
const STANDINGS = ${JSON.stringify(STANDINGS)};
const byId = (id) => document.getElementById(id);
const tiles = [...document.querySelectorAll('.tile')];
const filter = byId('filter');
const texts = new WeakMap();
let state = 'all';

const isIn = (row, wanted) => wanted === 'all' || row.dataset.states.split(' ').includes(wanted);

// Writing the same text again would make a screen reader repeat it.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function textOf(row) {
  if (!texts.has(row)) texts.set(row, row.textContent.toLowerCase());
  return texts.get(row);
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\\s+/).filter(Boolean);
  for (const row of document.querySelectorAll('.list > *')) {
    const wanted = (!row.dataset.states || isIn(row, state)) && words.every((word) => textOf(row).includes(word));
    if (row.hidden === wanted) row.hidden = !wanted;
  }
  const releases = [...byId('releases').children];
  for (const tile of tiles) {
    tile.dataset.count = releases.filter((row) => isIn(row, tile.value)).length;
    say(tile.firstChild, tile.dataset.count);
    tile.setAttribute('aria-pressed', tile.value === state);
  }
  say(byId('matches'), releases.filter((row) => !row.hidden).length + ' of ' + releases.length + ' shown');
}

// A row keeps its element and its summary, and with them its focus and whether it is open.
function rowFrom(markup, row) {
  const template = document.createElement('template');
  template.innerHTML = markup;
  const fresh = template.content.firstChild;
  if (!row) return fresh;
  Object.assign(row.dataset, fresh.dataset);
  [...fresh.children].forEach((part, index) => row.children[index].replaceChildren(...part.childNodes));
  texts.delete(row);
  return row;
}

function updateList(list, entries) {
  const rows = entries.map(([id, markup]) => (markup ? rowFrom(markup, byId(id)) : byId(id)));
  const kept = new Set(rows);
  for (const row of [...list.children]) if (!kept.has(row)) row.remove();
  let next = list.firstChild;
  for (const row of rows) {
    if (row === next) next = row.nextSibling;
    else list.insertBefore(row, next);
  }
}

async function poll() {
  let standing = 'lost';
  let contact = '';
  try {
    const url = '${UPDATES_PATH}?since=' + document.body.dataset.cursor;
    const update = await (await fetch(url, { signal: AbortSignal.timeout(10000) })).json();
    if (update.lists) {
      const focused = document.activeElement;
      for (const [id, entries] of Object.entries(update.lists)) updateList(byId(id), entries);
      applyFilter();
      // Moving an element takes the focus from it.
      if (document.activeElement !== focused) focused.focus({ preventScroll: true });
    }
    document.body.dataset.cursor = update.cursor;
    standing = update.standing;
    contact = update.contact ?? '';
  } catch {
    // Shown as a lost connection.
  }
  byId('standing').className = standing;
  say(byId('standing'), STANDINGS[standing]);
  say(byId('contact'), contact);
  setTimeout(poll, 1000);
}

for (const tile of tiles) {
  tile.disabled = false;
  tile.addEventListener('click', () => {
    state = state === tile.value ? 'all' : tile.value;
    applyFilter();
  });
}
filter.addEventListener('input', applyFilter);
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === filter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
});
byId('search').hidden = false;
applyFilter();
if (document.body.dataset.cursor) poll();
`;
