import { readAddress } from './address.js';
import { say } from './dom.js';
import { applyFilter, enableFilter } from './filter.js';
import { poll } from './live.js';
import { applyOpening, enableOpening, enableScrolling, returnToPlace } from './place.js';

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

function showAddress(): void {
  readAddress();
  applyOpening();
  applyFilter();
  returnToPlace();
}

enableCopying();
enableFilter();
enableScrolling();
showAddress();
enableOpening();
addEventListener('popstate', showAddress);
if (document.body.dataset.cursor) void poll();
