import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { lead } from '../../../src/kube/runtime/leader-election.js';
import { cluster } from '../../support/shared-cluster.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch, type Watching } from '../../support/watching.js';
import { ADMIN, configFile, connect } from '../access.js';
import { front } from '../loopback.js';

/** So long that a test which passes cannot have waited for the Lease to run out. */
const LONG_MS = 600_000;
const SHORT_MS = 2000;

interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  leaseTransitions?: number;
  renewTime?: string;
}

interface Campaign {
  /** The `lost` signal of each term so far. */
  readonly terms: AbortSignal[];
  readonly contacts: boolean[];
  readonly messages: string[];
  readonly done: Promise<void>;
  stop(): Promise<void>;
}

const leases = (namespace: string): string => `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;

async function leaseIn(namespace: string): Promise<LeaseSpec> {
  return (await cluster.api<{ spec?: LeaseSpec }>('GET', `${leases(namespace)}/keelson`)).body.spec ?? {};
}

async function setLease(namespace: string, spec: LeaseSpec): Promise<void> {
  expect((await cluster.api('PATCH', `${leases(namespace)}/keelson`, { spec })).status).toBe(200);
}

async function renewals(namespace: string, count: number): Promise<void> {
  const seen = new Set<string | undefined>();
  await until('the Lease is renewed', async () => seen.add((await leaseIn(namespace)).renewTime).size > count);
}

async function campaign(
  namespace: string,
  identity: string,
  options: { leaseMs?: number; kubeconfig?: string; term?: () => Promise<void> } = {},
): Promise<Campaign> {
  const client = await connect(options.kubeconfig);
  const stopping = new AbortController();
  const { signal } = stopping;
  const terms: AbortSignal[] = [];
  const contacts: boolean[] = [];
  const messages: string[] = [];
  const note = (_: object, message: string): void => void messages.push(message);
  const log = { debug: note, info: note, warn: note, error: note };
  const lease = { namespace, name: 'keelson', leaseMs: options.leaseMs ?? LONG_MS };
  const done = lead({ ...lease, client, identity, log, signal, onReached: (is) => contacts.push(is) }, async (lost) => {
    terms.push(lost);
    await (options.term?.() ?? once(signal, 'abort', { signal: lost }).catch(() => undefined));
  });
  const stop = (): Promise<void> => {
    stopping.abort();
    return done;
  };
  onTestFinished(() => stop().catch(() => undefined));
  return { terms, contacts, messages, done, stop };
}

const leads = (one: Campaign): Promise<AbortSignal> => until('it leads', () => one.terms.find((lost) => !lost.aborted));
const standsBy = (one: Campaign): Promise<boolean> =>
  until('it stands by', () => one.messages.includes('Standing by.'));

describe('the election', () => {
  test('has one winner, whose clean stop hands over without waiting for the Lease to run out', async () => {
    const namespace = await cluster.namespace();
    const all = await Promise.all(['a', 'b', 'c'].map((identity) => campaign(namespace, identity)));
    await until('all know their place', () => all.every((one) => one.messages.length > 0));
    const leaders = (): Campaign[] => all.filter((one) => one.terms.length > 0);
    expect(leaders()).toHaveLength(1);
    expect(all.map((one) => one.contacts)).toEqual([[true], [true], [true]]);

    await leaders()[0]?.stop();
    await until('another leads', () => leaders().length === 2);
    expect(await leaseIn(namespace)).toMatchObject({ leaseTransitions: 1, leaseDurationSeconds: 600 });
  });

  test('stops leading as soon as another holder appears, and campaigns again', async () => {
    const namespace = await cluster.namespace();
    const leader = await campaign(namespace, 'a');
    const lost = await leads(leader);
    await setLease(namespace, { holderIdentity: 'other' });
    await until('the term is lost', () => lost.aborted);
    expect(leader.messages).toContain('No longer leading: the Lease is now held by other.');
    await standsBy(leader);

    await setLease(namespace, { holderIdentity: '' });
    expect(await leads(leader)).not.toBe(lost);
  });

  test('stops leading when renewals hang, and leads again when the server answers', async () => {
    const namespace = await cluster.namespace();
    let hanging = false;
    const { keys } = await front(({ forward }) => hanging || forward());
    const leader = await campaign(namespace, 'a', { leaseMs: SHORT_MS, kubeconfig: configFile(ADMIN, keys) });
    const lost = await leads(leader);
    hanging = true;
    await until('the term is lost', () => lost.aborted);
    expect(leader.messages).toContain('No longer leading: the Lease was not renewed in time.');
    await until('it says that it has no contact', () => leader.contacts.at(-1) === false);

    hanging = false;
    await leads(leader);
    expect(leader.contacts.at(-1)).toBe(true);
  });

  test("judges a holder by the changes it sees, not by the holder's clock", async () => {
    const namespace = await cluster.namespace();
    const spec = { holderIdentity: 'other', leaseDurationSeconds: 600, renewTime: '2001-01-01T00:00:00.000000Z' };
    await cluster.api('POST', leases(namespace), { metadata: { name: 'keelson' }, spec });
    const standby = await campaign(namespace, 'a');
    await standsBy(standby);
    expect(standby.terms).toEqual([]);

    await setLease(namespace, { leaseDurationSeconds: 1, renewTime: '2101-01-01T00:00:00.000000Z' });
    await leads(standby);
  });

  test('keeps its leader when the Lease is deleted', async () => {
    const namespace = await cluster.namespace();
    const leader = await campaign(namespace, 'a');
    const lost = await leads(leader);
    const standby = await campaign(namespace, 'b');
    await standsBy(standby);
    await cluster.api('DELETE', `${leases(namespace)}/keelson`);
    expect(await until('it is back', async () => (await leaseIn(namespace)).holderIdentity)).toBe('a');
    expect([lost.aborted, standby.terms]).toEqual([false, []]);
  });

  test('keeps renewing while a stopped leader finishes its work', async () => {
    const namespace = await cluster.namespace();
    let finish = (): void => undefined;
    const work = new Promise<void>((resolve) => (finish = resolve));
    const leader = await campaign(namespace, 'a', { leaseMs: 2 * SHORT_MS, term: () => work });
    await leads(leader);
    const stopped = leader.stop();
    await renewals(namespace, 2).finally(finish);
    await stopped;
    expect((await leaseIn(namespace)).holderIdentity).toBe('');
  });

  test("releases the Lease and passes the error on when the leader's work fails", async () => {
    const namespace = await cluster.namespace();
    const leader = await campaign(namespace, 'a', { term: () => Promise.reject(new Error('broken')) });
    await expect(leader.done).rejects.toThrow('broken');
    expect((await leaseIn(namespace)).holderIdentity).toBe('');
  });

  test('says why when the Lease may not be read', async () => {
    const namespace = await cluster.namespace();
    const nobody = await campaign(namespace, 'a', { kubeconfig: await cluster.kubeconfigFor(namespace, 'nobody') });
    await until('it has tried', () => nobody.contacts.length > 0);
    expect([nobody.contacts, nobody.terms]).toEqual([[false], []]);
    expect(nobody.messages).toEqual([expect.stringMatching(/The Lease cannot be used.*HTTP 403/)]);
  });
});

describe('watch --leader-elect', () => {
  const SETTINGS = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {color: blue}\n';
  const color = (release: TestRelease): Promise<string> => release.read('configmap/settings', '.data.color');

  async function replica({ namespace }: TestRelease, lease: string): Promise<Watching> {
    const election = ['--leader-elect', '--leader-elect-namespace', namespace, '--lease-duration', lease];
    const watching = await startWatch(cluster, ['-n', namespace, '--mode', 'heal', ...election]);
    onTestFinished(async () => void (await watching.stop('SIGKILL')));
    return watching;
  }

  test('a standby takes over from a killed leader and heals', async () => {
    const release = await TestRelease.install(cluster, SETTINGS);
    const leader = await replica(release, '3s');
    await until('the first leads', () => leader.metric('keelson_leader'));
    const standby = await replica(release, '3s');
    expect(await standby.metric('keelson_leader')).toBe(0);

    await leader.stop('SIGKILL');
    await release.merge('configmap/settings', { data: { color: 'red' } });
    await until('it is healed', async () => (await color(release)) === 'blue');
    expect(await standby.metric('keelson_leader')).toBe(1);
    expect(await standby.stop()).toBe(0);
    expect((await leaseIn(release.namespace)).holderIdentity).toBe('');
  });

  test('a leader whose Lease is taken writes nothing until it has it back', async () => {
    const release = await TestRelease.install(cluster, SETTINGS);
    const leader = await replica(release, '10m');
    await until('it leads', () => leader.metric('keelson_leader'));
    await setLease(release.namespace, { holderIdentity: 'other' });
    await until('it stands by', () => leader.output().includes('Standing by.'));

    await release.merge('configmap/settings', { data: { color: 'red' } });
    // Another process starts later and still finds the edit.
    expect((await cluster.keelson(['diff', '-n', release.namespace])).code).toBe(1);
    expect([await color(release), await leader.metric('keelson_leader'), await leader.ready()]).toEqual([
      'red',
      0,
      true,
    ]);

    await setLease(release.namespace, { holderIdentity: '' });
    await until('it is healed', async () => (await color(release)) === 'blue');
  });
});
