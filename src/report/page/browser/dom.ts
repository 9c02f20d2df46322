export function byId(id: string): HTMLElement {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no element #${id}. Reload it.`);
  return element;
}

/** Writing the same text again would make a screen reader repeat it. */
export function say(node: Node | null, text: string): void {
  if (node && node.textContent !== text) node.textContent = text;
}

export function releaseRows(): HTMLDetailsElement[] {
  return [...document.querySelectorAll<HTMLDetailsElement>('#releases > details')];
}
