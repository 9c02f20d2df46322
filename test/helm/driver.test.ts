import { expect, it } from 'vitest';
import { storageDriver } from '../../src/helm/driver.js';

it("takes Helm's names for the two drivers that it reads, and refuses any other", () => {
  const drivers = [undefined, '', 'secret', 'secrets', 'configmap', 'configmaps'];
  expect(drivers.map((HELM_DRIVER) => storageDriver({ HELM_DRIVER })).join()).toBe(
    'secret,secret,secret,secret,configmap,configmap',
  );
  for (const HELM_DRIVER of ['sql', 'memory', 'Secret'])
    expect(() => storageDriver({ HELM_DRIVER })).toThrow(`HELM_DRIVER is ${HELM_DRIVER}`);
});
