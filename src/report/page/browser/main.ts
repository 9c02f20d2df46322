// This is the page's script. It applies the live updates of `watch` and copies commands. `view.ts` has the filter and
// keeps the reader's scroll position.

import { pageTitle, type RowUpdate, STATUS_LABELS, UPDATES_PATH, type Update } from '../protocol.js';
import { applyView, byId, enableView, keepPlace, say } from './view.js';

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

/** Moving an element takes the focus from it, and the buttons of an updated row are new ones. */
function keepingFocus(change: () => void): void {
  const focused = document.activeElement;
  const row = focused?.closest('details');
  const command = focused?.nextElementSibling?.textContent;
  change();
  if (!(focused instanceof HTMLElement) || document.activeElement === focused) return;
  const buttons = [...(row?.querySelectorAll('button') ?? [])];
  const replacement =
    buttons.find((one) => one.nextElementSibling?.textContent === command) ?? row?.querySelector('summary');
  (focused.isConnected ? focused : replacement)?.focus({ preventScroll: true });
}

const processOf = (cursor = ''): string | undefined => cursor.split('.')[0];

function apply({ lists, cursor, scope, standing: status }: Update): void {
  const isNewProcess = processOf(cursor) !== processOf(document.body.dataset.cursor);
  say(byId('scope'), scope);
  document.title = pageTitle(scope);
  if (lists)
    keepingFocus(() => {
      for (const [id, rows] of Object.entries(lists)) updateList(byId(id), rows);
      applyView();
    });
  document.body.dataset.cursor = cursor;
  keepPlace({ isNewProcess, isPartial: status === 'checking' || status === 'standby', hasNewRows: Boolean(lists) });
}

async function fetchAndApply(): Promise<Update> {
  const url = `${UPDATES_PATH}?since=${document.body.dataset.cursor}`;
  const update: Update = await (await fetch(url, { signal: AbortSignal.timeout(10_000) })).json();
  apply(update);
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

function commandOf(target: EventTarget | null): [HTMLButtonElement, Element] | undefined {
  if (!(target instanceof HTMLButtonElement) || !target.matches('.commands button')) return undefined;
  return target.nextElementSibling ? [target, target.nextElementSibling] : undefined;
}

/** Over plain HTTP there is no `navigator.clipboard`, but a selection can still be copied. */
async function copy(command: Element): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(command.textContent);
    return true;
  } catch {
    getSelection()?.selectAllChildren(command);
    return document.execCommand('copy');
  }
}

function enableCopying(): void {
  document.body.classList.add('scripted');
  document.addEventListener('mouseover', ({ target }) => {
    const [button, command] = commandOf(target) ?? [];
    if (button && command) button.title = command.textContent;
  });
  document.addEventListener('click', async ({ target }) => {
    const [button, command] = commandOf(target) ?? [];
    if (!button?.parentElement || !command) return;
    const group = button.parentElement;
    for (const status of document.querySelectorAll('.commands [role="status"]:not(:empty)')) say(status, '');
    for (const one of group.querySelectorAll('code')) one.classList.toggle('chosen', one === command);
    say(group.lastElementChild, (await copy(command)) ? 'Copied' : 'The browser refused. Copy the selected text');
  });
}

enableCopying();
enableView();
if (document.body.dataset.cursor) void poll();
