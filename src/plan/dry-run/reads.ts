import pLimit from 'p-limit';
import { ensureLoaded } from '../../common/collections.js';
import { listAt, stringAt } from '../../common/json.js';
import { objectIn, refusalIn, statusAnswer } from '../../helm/answers.js';
import type { RelayedAnswer, RelayedRequest } from '../../kube/dry-run-relay.js';
import { JSON_TYPE, metadataOnlyAs } from '../../kube/resource.js';
import type { Send } from './try-write.js';

const CONCURRENCY = 32;
const MOST_NAMES = 500;

/** helm reads one object after another, and much of it twice. This sends each read once, for all runs of one plan. */
export class Reads {
  readonly #answers = new Map<string, Promise<RelayedAnswer>>();
  /** The paths of the collections in which an object was not found. */
  readonly #missed = new Set<string>();
  readonly #names = new Map<string, Promise<ReadonlySet<string | undefined> | undefined>>();

  constructor(private readonly send: Send) {}

  /** Reads a list, or a description of the API such as its version or its kinds. */
  listOrDescription(request: RelayedRequest): Promise<RelayedAnswer> {
    const { timeout: _timeout, ...query } = request.query;
    return this.#once(JSON.stringify([request.path, query, request.headers.accept]), () => this.send(request));
  }

  /** Reads one object as JSON. helm asks for each new one, so after one miss the collection's names are listed. */
  object({ path, headers }: Pick<RelayedRequest, 'path' | 'headers'>): Promise<RelayedAnswer> {
    return this.#once(path, async () => {
      const slash = path.lastIndexOf('/');
      const [collection, name] = [path.slice(0, slash), decodeURIComponent(path.slice(slash + 1))];
      const names = this.#missed.has(collection) ? await this.#namesIn(collection) : undefined;
      if (names && !names.has(name)) return statusAnswer(404, 'NotFound', `"${name}" not found`);
      const answer = await this.send({ method: 'GET', path, query: {}, headers: { ...headers, accept: JSON_TYPE } });
      if (answer.status === 404) this.#missed.add(collection);
      return answer;
    });
  }

  /** Reads these objects before helm asks for them. A failure shows when it does. */
  async prefetch(paths: readonly string[]): Promise<void> {
    await pLimit(CONCURRENCY).map(paths, (path) => this.object({ path, headers: {} }).catch(() => undefined));
  }

  #once(key: string, read: () => Promise<RelayedAnswer>): Promise<RelayedAnswer> {
    return ensureLoaded(this.#answers, key, read, ({ status }) => status !== 429 && status < 500);
  }

  /** Returns undefined if the list is refused, or too long to be worth reading. */
  #namesIn(path: string): Promise<ReadonlySet<string | undefined> | undefined> {
    return ensureLoaded(this.#names, path, async () => {
      const headers = { accept: metadataOnlyAs('PartialObjectMetadataList') };
      const answer = await this.send({ method: 'GET', path, query: { limit: `${MOST_NAMES}` }, headers });
      const list = objectIn(answer);
      // The kind of a CRD that the same install creates is not served yet.
      if (answer.status === 404) return new Set<string>();
      if (refusalIn(answer) || list?.items === undefined || stringAt(list, 'metadata', 'continue')) return undefined;
      return new Set(listAt(list, 'items').map((item) => stringAt(item, 'metadata', 'name')));
    });
  }
}
