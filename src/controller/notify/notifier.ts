import type { Registry } from 'prom-client';
import type { Environment } from '../../kube/connection.js';
import type { Logger } from '../../util/logger.js';
import type { TrailSink } from '../trail/sink.js';

export interface NotifierHost {
  readonly env: Environment;
  readonly log: Logger;
  readonly now: () => number;
  readonly registry: Registry;
}

export async function startNotifier(_file: string, _host: NotifierHost): Promise<TrailSink> {
  throw new Error('not built');
}
