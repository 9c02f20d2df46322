// What the reader has chosen lives in the fragment of the URL, which also works for a file and reaches no server.

export interface View {
  filter: string;
  state: string;
  /** The keys of the open releases. Undefined leaves open those that the page came with. */
  open?: Set<string>;
  /** The release at the top of the window, or `TOP`, and how many pixels of it are scrolled past. */
  at?: string;
  offset: number;
}

export const TOP = 'top';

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

export const view: View = parse();

export function readAddress(): void {
  Object.assign(view, parse());
}

/** `push` makes a step for Back to undo. */
export function writeAddress(how: 'push' | 'replace'): void {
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
