import type { ObjectRef } from '../../manifest/object.js';
import type { ReleaseReport, ReportedChange } from '../report.js';
import type { Markup } from './markup.js';

interface ContestedField extends ObjectRef {
  readonly field: string;
  readonly manager?: string;
  readonly retryAt: string;
}

export interface PageRelease {
  readonly report: ReleaseReport;
  /** Only for a release on another cluster. */
  readonly cluster?: string;
  /** The kubeconfig context for the commands that it offers. */
  readonly context?: string;
  readonly mode?: string;
  /** Why nothing is healed although the mode is `heal`. */
  readonly notHealing?: string;
  readonly contested?: readonly ContestedField[];
}

export interface PageHeal {
  readonly id: number;
  readonly at: string;
  readonly release: { readonly namespace: string; readonly name: string };
  readonly cluster?: string;
  readonly object: ObjectRef;
  readonly changes: readonly ReportedChange[];
}

/** The states that the page counts and filters by, most urgent first. A release can be in several. */
export const STATES = {
  risk: 'Risk',
  error: 'Error',
  failed: 'Failed',
  drifted: 'Drifted',
  contested: 'Contested',
  strays: 'Strays',
  outside: 'Beyond manifest',
  paused: 'Paused',
  unchecked: 'Unchecked',
  held: 'Held',
  checking: 'Checking',
  healed: 'Healed',
  'in-sync': 'In sync',
  skipped: 'Skipped',
} as const;
export type State = keyof typeof STATES;

/** An entry in one of the page's lists, and the unit of a live update. */
export interface Row {
  readonly id: string;
  readonly markup: Markup;
}

export interface ReleaseRow extends Row {
  readonly name: string;
  readonly states: readonly State[];
  readonly risks: number;
  /** Its pauses and contested fields. */
  readonly holds: readonly Row[];
}

export type Lists = {
  readonly releases: readonly ReleaseRow[];
  readonly holds: readonly Row[];
  readonly heals: readonly Row[];
};
