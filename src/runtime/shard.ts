import { createHash } from 'node:crypto';

/** One of `count` controllers that share a cluster. `index` counts from 0. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

/** Shards of different versions run side by side during a rollout, so this must never change. */
export function inShard(shard: Shard | undefined, namespace: string): boolean {
  return !shard || createHash('sha256').update(namespace).digest().readUInt32BE() % shard.count === shard.index;
}

export function leaseNameFor(name: string, shard: Shard | undefined): string {
  return shard && shard.count > 1 ? `${name}-${shard.index}-of-${shard.count}` : name;
}
