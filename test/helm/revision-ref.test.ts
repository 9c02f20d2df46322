import { expect, it } from 'vitest';
import { type Driver, type RevisionRef, storageDriver, storedReleases } from '../../src/helm/revision-ref.js';

const history = (driver: Driver, at: number, ...statuses: string[]): RevisionRef[] =>
  statuses.map((status, i) => ({
    namespace: 'shop',
    name: 'web',
    driver,
    revision: i + 1,
    status,
    resourceVersion: '1',
    createdAt: at,
    storedBy: 'helm',
  }));

it.for<[string, RevisionRef[], RevisionRef[], Driver, number]>([
  ['ConfigMaps alone', [], history('configmap', 1, 'deployed'), 'configmap', 1],
  [
    'Secrets over a longer and newer history',
    history('secret', 1, 'deployed'),
    history('configmap', 2, 'superseded', 'deployed'),
    'secret',
    1,
  ],
  [
    'Secrets over an uninstalled history',
    history('secret', 2, 'deployed'),
    history('configmap', 1, 'superseded', 'uninstalled'),
    'secret',
    1,
  ],
  [
    'an uninstall in Secrets over an older history',
    history('secret', 2, 'superseded', 'uninstalled'),
    history('configmap', 1, 'deployed'),
    'secret',
    2,
  ],
  [
    'ConfigMaps where they were installed after the uninstall',
    history('secret', 1, 'superseded', 'uninstalled'),
    history('configmap', 2, 'deployed'),
    'configmap',
    1,
  ],
])('takes %s', ([, secrets, configMaps, driver, revision]) => {
  const [stored, ...others] = storedReleases([...configMaps, ...secrets]);
  const [taken, ignored] = driver === 'secret' ? [secrets, configMaps] : [configMaps, secrets];
  expect(others).toEqual([]);
  expect(stored).toMatchObject({ head: { driver, revision }, revisions: taken, ignoredHead: ignored.at(-1) });
});

it("takes Helm's names for the two drivers that it reads, and refuses any other", () => {
  const drivers = [undefined, '', 'secret', 'secrets', 'configmap', 'configmaps'];
  expect(drivers.map((HELM_DRIVER) => storageDriver({ HELM_DRIVER })).join()).toBe(
    'secret,secret,secret,secret,configmap,configmap',
  );
  for (const HELM_DRIVER of ['sql', 'memory', 'Secret'])
    expect(() => storageDriver({ HELM_DRIVER })).toThrow(`HELM_DRIVER is ${HELM_DRIVER}`);
});
