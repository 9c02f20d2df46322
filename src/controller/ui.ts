import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { ensure, sum } from '../common/collections.js';
import { stringifyJson } from '../common/json-text.js';
import { formatTime } from '../common/units.js';
import type { ClusterHealth } from '../kube/runtime/connectivity.js';
import { type ControllerEvent, type GuardedReleaseId, guardedReleaseKey, type ReleaseView } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import { listsOf, renderPage, securityPolicy } from '../report/page/document.js';
import type { PageHeal } from '../report/page/model.js';
import { contextFlag, SOME_CONTEXT } from '../report/page/objects.js';
import { type ControllerStatus, type RowUpdate, UPDATES_PATH, type Update } from '../report/page/protocol.js';
import { healRow, type Lists, type ReleaseRow, type Row, releaseRow } from '../report/page/rows.js';
import { plain } from '../report/plain-text.js';
import { markIfStuck } from '../report/summary.js';
import type { Reply, Routes } from './status-server.js';

const MAX_HEALS = 100;
/** One change can hold a whole configuration file, so a count alone is no bound. */
const MAX_CHARACTERS = 2_000_000;

/** What the page shows. All of it is in memory, so the page costs no API request. */
export interface UiSource {
  /** The names that the page answers to, besides localhost and IP addresses. */
  readonly hosts: readonly string[];
  /** What is guarded, in words. */
  readonly scope: string;
  /** The kubeconfig context, for the commands that the page offers. */
  readonly context?: string;
  status(): ControllerStatus;
  /** Returns the health of each cluster, the controller's own first. */
  clusters(): readonly ClusterHealth[];
  views(): readonly ReleaseView[];
  heals(): readonly PageHeal[];
}

/** Returns the routes of the live page, and of the updates that its script asks for. */
export function uiRoutes(source: UiSource): Routes {
  const feed = new Feed(source);
  const headers = {
    'content-security-policy': `${securityPolicy(true)}; frame-ancestors 'none'`,
    'cross-origin-resource-policy': 'same-origin',
    'cache-control': 'no-store',
  };
  const route =
    (type: string, body: (query: URLSearchParams) => string) =>
    (request: IncomingMessage): Reply => {
      if (!isOwnHost(request.headers.host, source.hosts))
        return { status: 403, body: 'The page is not served under this host name. Allow it with --ui-host NAME.\n' };
      return {
        status: 200,
        body: body(new URLSearchParams(request.url?.split('?')[1])),
        headers: { ...headers, 'content-type': `${type}; charset=utf-8` },
      };
    };
  const page = (): string => {
    const { lists, ...live } = feed.current();
    return renderPage({ lists, live, scope: live.scope });
  };
  return new Map([
    ['/', route('text/html', page)],
    [`/${UPDATES_PATH}`, route('application/json', (query) => JSON.stringify(feed.since(query.get('since') ?? '')))],
  ]);
}

const canonical = (name: string): string => name.toLowerCase().replace(/\.$/, '');

/** Guards against DNS rebinding, in which another site points its own name at this address to read the page. */
function isOwnHost(header: string | undefined, hosts: readonly string[]): boolean {
  const [, bracketed, bare] = /^(?:\[([^\]]+)\]|([^:]+))(?::\d*)?$/.exec(header ?? '') ?? [];
  if (bare === undefined) return isIP(bracketed ?? '') === 6;
  return isIP(bare) === 4 || ['localhost', ...hosts].map(canonical).includes(canonical(bare));
}

function statusOf(source: UiSource): Pick<Update, 'standing' | 'contact'> {
  const clusters = source.clusters();
  const troubled = clusters.find(({ trouble }) => trouble);
  if (troubled) {
    const { cluster, heardAt, trouble } = troubled;
    const whom = cluster ? `the cluster ${cluster}` : 'the cluster';
    return {
      standing: 'silent',
      contact: plain(`Nothing heard from ${whom} since ${formatTime(heardAt)}. ${trouble}`),
    };
  }
  const [problem] = clusters.flatMap(({ watchProblems = [] }) => watchProblems);
  if (problem) return { standing: 'warning', contact: plain(problem) };
  const [home] = clusters;
  const rewound = home?.rewoundAt ? `. Its resource versions went back at ${formatTime(home.rewoundAt)}` : '';
  const contact = home && `Last heard from the cluster at ${formatTime(home.heardAt)}${rewound}`;
  return { standing: source.status(), contact };
}

/** Numbers the changes to the rows, so that a page is sent only those that it lacks. Nothing is kept for a viewer. */
class Feed {
  /** Distinguishes this process's cursors from those of an earlier one. */
  readonly #epoch = randomBytes(6).toString('hex');
  #version = 0;
  #rows = new Map<string, { readonly text: string; readonly version: number }>();
  /** A row is rendered once for each heal, and for each view of a release. */
  readonly #healRows = new WeakMap<PageHeal, Row>();
  readonly #releaseRows = new WeakMap<ReleaseView, ReleaseRow>();

  constructor(private readonly source: UiSource) {}

  #rowOf({ subject, report, mode, notHealing, contested }: ReleaseView): ReleaseRow {
    const cluster = subject.remote?.cluster;
    const context = subject.remote ? SOME_CONTEXT : contextFlag(this.source.context);
    const release = { report, mode, notHealing: notHealing?.message, contested, cluster, context };
    return releaseRow(release, { verbose: true, open: false });
  }

  /** A held release counts as stuck once enough time has passed, and no event announces that. */
  readonly #rowNow = (view: ReleaseView): ReleaseRow => {
    const report = markIfStuck(view.report, Date.now());
    if (report !== view.report) return this.#rowOf({ ...view, report });
    return ensure(this.#releaseRows, view, () => this.#rowOf(view));
  };

  current(): Omit<Update, 'lists'> & { lists: Lists } {
    const heals = this.source.heals().map((heal) => ensure(this.#healRows, heal, () => healRow(heal)));
    const lists = listsOf(this.source.views().map(this.#rowNow), heals);
    const before = this.#rows;
    const next = this.#version + 1;
    this.#rows = new Map();
    for (const { id, markup } of Object.values<readonly Row[]>(lists).flat()) {
      const known = before.get(id);
      const same = known?.text === markup.text;
      this.#rows.set(id, { text: markup.text, version: same ? known.version : next });
      if (!same) this.#version = next;
    }
    if (before.size !== this.#rows.size) this.#version = next;
    return {
      lists,
      cursor: `${this.#epoch}.${this.#version}`,
      scope: plain(this.source.scope),
      ...statusOf(this.source),
    };
  }

  since(seen: string): Update {
    const { lists, ...head } = this.current();
    if (seen === head.cursor) return head;
    const [epoch, version] = seen.split('.');
    const last = epoch === this.#epoch ? Number(version) : 0;
    const entry = ({ id, markup }: Row): RowUpdate =>
      (this.#rows.get(id)?.version ?? 0) <= last ? [id] : [id, markup.text];
    const entries = Object.entries<readonly Row[]>(lists).map(([name, rows]) => [name, rows.map(entry)]);
    return { ...head, lists: Object.fromEntries(entries) };
  }
}

/** Keeps the latest heals of this process in memory, for the page. */
export class RecentHeals {
  readonly #entries: { heal: PageHeal; readonly release: string; readonly size: number }[] = [];
  #recorded = 0;

  constructor(private readonly now: () => number) {}

  /** Returns the heals, newest first. */
  get heals(): PageHeal[] {
    return this.#entries.map(({ heal }) => heal);
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'corrected') this.#record(event);
    if (event.kind === 'secrets-learnt') this.#maskAgain(event.subject, event.redactor);
  };

  #maskAgain(subject: GuardedReleaseId, redactor: Redactor): void {
    for (const entry of this.#entries.filter(({ release }) => release === guardedReleaseKey(subject))) {
      const { object, changes } = entry.heal;
      entry.heal = { ...entry.heal, changes: changes.map((change) => redactor.remaskChange(object, change)) };
    }
  }

  #record({ subject, object, changes }: Extract<ControllerEvent, { kind: 'corrected' }>): void {
    const at = formatTime(this.now());
    const heal = { id: ++this.#recorded, at, release: subject, cluster: subject.remote?.cluster, object, changes };
    const entries = this.#entries;
    entries.unshift({ heal, release: guardedReleaseKey(subject), size: stringifyJson(changes).length });
    entries.splice(MAX_HEALS);
    while (entries.length > 1 && sum(entries, ({ size }) => size) > MAX_CHARACTERS) entries.pop();
  }
}
