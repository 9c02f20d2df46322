// What the server and the page's script share. The script is compiled without Node's types, so this imports nothing.

export const STATUS_LABELS = {
  live: 'Live',
  checking: 'Not ready: still checking',
  warning: 'Watches are failing: this may be out of date',
  silent: 'Out of touch: this may be out of date',
  standby: 'Standby: this process guards nothing. Open the page of the leader',
  lost: 'Connection lost: this may be out of date. Retrying',
} as const;
export type ControllerStatus = Exclude<keyof typeof STATUS_LABELS, 'lost'>;

/** A row has its markup only if that has changed. */
export type RowUpdate = readonly [id: string, markup?: string];

export interface Update {
  readonly cursor: string;
  /** The cluster and namespaces, in words. The next process at this address may guard others. */
  readonly scope: string;
  readonly standing: ControllerStatus;
  /** When the cluster was last heard from, and what is wrong. */
  readonly contact?: string;
  /** Absent if nothing has changed. Each list has every row, in order. */
  readonly lists?: Readonly<Record<string, readonly RowUpdate[]>>;
}

/** Returns the title of the page for this cluster and these namespaces. */
export function pageTitle(scope: string): string {
  return `${scope && `${scope} · `}Keelson: drift on Helm releases`;
}

export const UPDATES_PATH = 'updates';
