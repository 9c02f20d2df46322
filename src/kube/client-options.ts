import type { JsonObject } from '../common/json.js';
import type { RequestCheck, SessionOptions } from './transport/session.js';

export interface CallOptions {
  readonly signal?: AbortSignal;
}

export interface ClientOptions extends SessionOptions, CallOptions {
  readonly check?: RequestCheck;
}

export interface GetOptions extends CallOptions {
  readonly metadataOnly?: boolean;
}

interface SelectOptions extends GetOptions {
  /** All namespaces when absent. */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface ListOptions extends SelectOptions {
  readonly pageSize?: number;
  /** A page beyond this is asked for again, with fewer objects. */
  readonly maxPageBytes?: number;
  /** Lets the server answer from its cache, which is far cheaper and may be behind. */
  readonly mayBeStale?: boolean;
}

export interface WatchRequestOptions extends SelectOptions {
  readonly resourceVersion: string;
  readonly timeoutSeconds: number;
}

export interface WriteRequestOptions extends CallOptions {
  readonly fieldManager?: string;
  readonly dryRun?: boolean;
  /** Takes fields from other managers. Only for `apply`. */
  readonly force?: boolean;
  readonly subresource?: string;
}

export interface DeleteOptions extends CallOptions {
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly propagation?: 'Orphan' | 'Background' | 'Foreground';
  readonly dryRun?: boolean;
}

export interface ListPage {
  readonly items: JsonObject[];
  readonly resourceVersion: string;
  /** The list began again with this page: forget the earlier ones. */
  readonly restarted?: true;
}

export interface RawWatchEvent {
  readonly type: string;
  readonly object: JsonObject;
}
