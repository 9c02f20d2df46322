import { KeelsonError } from '../common/errors.js';
import { stringAt } from '../common/json.js';
import type { KubeClient } from './client.js';

const REVIEW = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
/** A name is not worth holding up a pause for. */
const WAIT_MS = 3000;
const MAX_NAME = 512;

/** Asks the server which user it takes this client for, after impersonation. It returns undefined if it does not say. */
export async function whoAmI(client: KubeClient): Promise<string | undefined> {
  const signal = AbortSignal.timeout(WAIT_MS);
  const resource = { ...REVIEW, plural: 'selfsubjectreviews', namespaced: false };
  try {
    const review = await client.create(resource, REVIEW, { signal });
    return stringAt(review, 'status', 'userInfo', 'username')?.slice(0, MAX_NAME) || undefined;
  } catch (error) {
    if (error instanceof KeelsonError || signal.aborted) return undefined;
    throw error;
  }
}

/** Returns the user name with which a service account is impersonated. */
export function serviceAccountUser(namespace: string, name: string): string {
  return `system:serviceaccount:${namespace}:${name}`;
}

/** Returns the service account that a user name stands for, if it stands for one. */
export function serviceAccountOf(user: string): { namespace: string; name: string } | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]*):(.+)$/.exec(user) ?? [];
  return namespace === undefined || name === undefined ? undefined : { namespace, name };
}
