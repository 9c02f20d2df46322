import { stringAt } from '../manifest/json.js';
import { KeelsonError } from '../util/errors.js';
import { hasStatus } from './api-error.js';
import type { KubeClient } from './client.js';

/** Kubernetes 1.27 has only the second. */
const VERSIONS = ['v1', 'v1beta1'];
/** A name is not worth holding up a pause for. */
const WAIT_MS = 3000;
const MAX_NAME = 512;

/** The user that the server takes this client for, after impersonation. Undefined if it does not say. */
export async function whoAmI(client: KubeClient): Promise<string | undefined> {
  const signal = AbortSignal.timeout(WAIT_MS);
  for (const version of VERSIONS) {
    const type = { apiVersion: `authentication.k8s.io/${version}`, kind: 'SelfSubjectReview' };
    try {
      const review = await client.create({ ...type, plural: 'selfsubjectreviews', namespaced: false }, type, {
        signal,
      });
      return stringAt(review, 'status', 'userInfo', 'username')?.slice(0, MAX_NAME) || undefined;
    } catch (error) {
      if (!(error instanceof KeelsonError || signal.aborted)) throw error;
      if (!hasStatus(error, 404)) break;
    }
  }
  return undefined;
}
