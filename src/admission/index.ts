// The admission webhook warns of manual changes as they are made, or refuses them. server.ts answers the API server's
// calls, leader.ts keeps the webhook registered while this process leads, review.ts judges each write, and
// helm-runs.ts who runs Helm.
// Start reading at `review` in review.ts. Only `watch` loads this folder.

import { isIPv6 } from 'node:net';
import { Counter, Histogram, type Registry } from 'prom-client';
import type { JsonObject } from '../common/json.js';
import type { ControllerComponent, ControllerEvent } from '../report/events.js';
import { LeaderWebhook } from './leader.js';
import { type AdmissionOptions, listenAddressOf, registrationName, type WatcherIdentity } from './options.js';
import type { Leadership } from './registration.js';
import { type ReviewResult, type ReviewServer, serveReviews } from './server.js';
import { TIMEOUT_SECONDS } from './webhooks.js';

export type { HelmTarget } from './helm-runs.js';
export type { AdmissionOptions } from './options.js';

const DEADLINE_MS = (TIMEOUT_SECONDS * 1000) / 2;
const RENEW_MS = 86_400_000;
const RESULTS: readonly ReviewResult[] = ['allowed', 'warned', 'denied', 'failed_open'];

type WebhookHost = WatcherIdentity & Pick<Leadership, 'log' | 'now'> & { readonly registry: Registry };

/** Serves the webhook for as long as the process runs, and allows every write while the process does not lead. */
export class Webhook implements ControllerComponent {
  #server: ReviewServer | undefined;
  /** The `clientConfig` of the registration, which says how the API server calls. */
  #clientConfig: JsonObject = {};
  #leader: LeaderWebhook | undefined;

  constructor(
    private readonly admission: AdmissionOptions,
    private readonly host: WebhookHost,
  ) {}

  get ready(): boolean {
    return this.#server !== undefined;
  }

  async start(): Promise<void> {
    const { service } = this.admission;
    const listen = listenAddressOf(this.admission);
    this.#server = await serveReviews({
      ...this.host,
      listen,
      host: service ? `${service.name}.${service.namespace}.svc` : listen.host,
      deadlineMs: DEADLINE_MS,
      renewMs: RENEW_MS,
      review: async (request, signal) => this.#leader?.review(request, signal),
      onReviewed: reviewMetrics(this.host.registry),
    });
    const { path, port, authorityPem } = this.#server;
    this.#clientConfig = {
      caBundle: Buffer.from(authorityPem).toString('base64'),
      ...(service
        ? { service: { namespace: service.namespace, name: service.name, port: service.port, path } }
        : { url: `https://${isIPv6(listen.host) ? `[${listen.host}]` : listen.host}:${port}${path}` }),
    };
  }

  stop(): void {
    this.#server?.close();
  }

  /** Makes the part that runs while this process leads. It answers the reviews until it is stopped. */
  whileLeading(leadership: Pick<Leadership, 'guard' | 'client' | 'lost'>): LeaderWebhook {
    const { admission, host } = this;
    const name = registrationName(admission, host);
    this.#leader = new LeaderWebhook({ ...host, ...leadership, admission, name, clientConfig: this.#clientConfig });
    return this.#leader;
  }

  readonly receive = (event: ControllerEvent): void => this.#leader?.receive(event);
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
