import { type RowUpdate, STATUS_LABELS, UPDATES_PATH, type Update } from '../protocol.js';
import { byId, say } from './dom.js';
import { applyFilter, enableFilter } from './filter.js';

/** A row keeps its element and its summary, and with them its focus and whether it is open. */
function updatedRow([id, markup]: RowUpdate): Element {
  if (!markup) return byId(id);
  const fresh = Object.assign(document.createElement('template'), { innerHTML: markup }).content.firstChild;
  if (!(fresh instanceof HTMLElement)) throw new Error(`The update of #${id} is no element. Reload the page.`);
  const row = document.getElementById(id);
  if (!row) return fresh;
  Object.assign(row.dataset, fresh.dataset);
  for (const [index, part] of [...fresh.children].entries()) row.children[index]?.replaceChildren(...part.childNodes);
  return row;
}

function updateList(list: Element, updates: readonly RowUpdate[]): void {
  const rows = new Set(updates.map(updatedRow));
  for (const row of [...list.children]) if (!rows.has(row)) row.remove();
  let next = list.firstChild;
  for (const row of rows) {
    if (row === next) next = row.nextSibling;
    else list.insertBefore(row, next);
  }
}

async function fetchAndApply(): Promise<Update> {
  const url = `${UPDATES_PATH}?since=${document.body.dataset.cursor}`;
  const update: Update = await (await fetch(url, { signal: AbortSignal.timeout(10_000) })).json();
  const focused = document.activeElement;
  for (const [id, rows] of Object.entries(update.lists ?? {})) updateList(byId(id), rows);
  if (update.lists) applyFilter();
  // Moving an element takes the focus from it.
  if (focused instanceof HTMLElement && document.activeElement !== focused) focused.focus({ preventScroll: true });
  document.body.dataset.cursor = update.cursor;
  return update;
}

async function poll(): Promise<void> {
  const update = await fetchAndApply().catch(() => undefined);
  const status = update?.standing ?? 'lost';
  byId('standing').className = status;
  say(byId('standing'), STATUS_LABELS[status]);
  say(byId('contact'), update?.contact ?? '');
  setTimeout(poll, 1000);
}

enableFilter();
if (document.body.dataset.cursor) void poll();
