import type { Environment } from '../kube/connection.js';
import { KeelsonError } from '../util/errors.js';
import type { Driver } from './revision-ref.js';

/** Gives the storage that helm uses in this environment. Throws if Keelson cannot read it, as with `sql` or `memory`. */
export function storageDriver(env: Environment): Driver {
  const driver = (env.HELM_DRIVER || 'secret').replace(/s$/, '');
  if (driver === 'secret' || driver === 'configmap') return driver;
  throw new KeelsonError(
    `HELM_DRIVER is ${env.HELM_DRIVER}, and Keelson reads only releases that are stored in Secrets or ConfigMaps, so nothing was checked. Unset it to work on the releases that are stored there.`,
  );
}
