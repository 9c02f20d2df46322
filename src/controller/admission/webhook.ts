import { isIPv6 } from 'node:net';
import { Counter, Histogram, type Registry } from 'prom-client';
import type { KubeClient } from '../../kube/client.js';
import type { Logger } from '../../util/logger.js';
import type { ControllerEvent } from '../events.js';
import type { Leader } from '../leader.js';
import { type AdmissionOptions, addressOf, type WatcherIdentity } from './options.js';
import { type ReviewResult, serveReviews } from './server.js';
import { AdmissionTerm } from './term.js';
import { TIMEOUT_SECONDS } from './webhooks.js';

const DEADLINE_MS = (TIMEOUT_SECONDS * 1000) / 2;
const RENEW_MS = 86_400_000;
const RESULTS: readonly ReviewResult[] = ['allowed', 'warned', 'denied', 'failed_open'];

export interface WebhookHost extends WatcherIdentity {
  readonly log: Logger;
  readonly now: () => number;
  readonly registry: Registry;
}

export interface Webhook {
  /** Until the term is stopped, this leader answers. */
  lead(leader: Leader, client: KubeClient): AdmissionTerm;
  receive(event: ControllerEvent): void;
  close(): void;
}

/** Listens for as long as the process runs. While nobody leads, it allows everything. */
export async function openWebhook(admission: AdmissionOptions, host: WebhookHost): Promise<Webhook> {
  const { service } = admission;
  const listen = addressOf(admission);
  let term: AdmissionTerm | undefined;
  const server = await serveReviews({
    ...host,
    listen,
    host: service ? `${service.name}.${service.namespace}.svc` : listen.host,
    deadlineMs: DEADLINE_MS,
    renewMs: RENEW_MS,
    review: async (request, signal) => term?.review(request, signal),
    onReviewed: reviewMetrics(host.registry),
  });
  const { path, port } = server;
  const clientConfig = {
    caBundle: Buffer.from(server.authorityPem).toString('base64'),
    ...(service
      ? { service: { namespace: service.namespace, name: service.name, port: service.port, path } }
      : { url: `https://${isIPv6(listen.host) ? `[${listen.host}]` : listen.host}:${port}${path}` }),
  };
  return {
    lead(leader, client) {
      term = new AdmissionTerm({ ...host, admission, clientConfig, leader, client });
      return term;
    },
    receive: (event) => term?.receive(event),
    close: server.close,
  };
}

function reviewMetrics(registry: Registry): (result: ReviewResult, seconds: number) => void {
  const reviews = new Counter({
    name: 'keelson_admission_reviews_total',
    help: 'Writes that the webhook was asked about.',
    labelNames: ['result'],
    registers: [registry],
  });
  const duration = new Histogram({
    name: 'keelson_admission_duration_seconds',
    help: 'From the arrival of a review to its answer.',
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5],
    registers: [registry],
  });
  for (const result of RESULTS) reviews.inc({ result }, 0);
  return (result, seconds) => {
    reviews.inc({ result });
    duration.observe(seconds);
  };
}
