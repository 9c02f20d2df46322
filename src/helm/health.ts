import { type JsonObject, numberAt, objectAt } from '../manifest/json.js';
import { refOf } from '../manifest/object.js';

export interface Health {
  readonly state: 'current' | 'inProgress' | 'failed';
  /** A sentence. */
  readonly why: string;
}

/** An owner's verdict on an object, in place of helm's. It gives nothing for a kind that it leaves to helm. */
export type HealthCheck = (object: JsonObject) => Health | undefined;

/** Between them these settle every kind, both for kstatus and for helm's own readers of Jobs and Pods. */
const CONDITIONS = {
  current: ['Ready', 'Available', 'Complete', 'Established'],
  inProgress: ['Reconciling'],
  failed: ['Stalled', 'Failed'],
} as const;
const POD_PHASE = { current: 'Succeeded', inProgress: 'Pending', failed: 'Failed' } as const;

/** What to show helm in place of an object, so that its wait comes to the given verdict. It is never written. */
export function standIn(object: JsonObject, { state, why: message }: Health): JsonObject {
  return {
    ...object,
    // A workload that wants no pods has all that it wants.
    spec: {
      ...objectAt(object, 'spec'),
      replicas: 0,
      progressDeadlineSeconds: undefined,
      updateStrategy: { type: 'OnDelete' },
    },
    status: {
      observedGeneration: numberAt(object, 'metadata', 'generation'),
      desiredNumberScheduled: 0,
      phase: refOf(object).kind === 'Pod' ? POD_PHASE[state] : 'Bound',
      conditions: CONDITIONS[state].map((type) => ({ type, status: 'True', reason: 'HealthCheck', message })),
    },
  };
}
