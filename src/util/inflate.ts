import { constants, gunzipSync } from 'node:zlib';

/** Undefined if the gzip data inflates to more than `maxBytes`. Throws if it is damaged. */
export function inflateAtMost(packed: Buffer, maxBytes: number): Buffer | undefined {
  // The trailer gives the size, unless it is forged. One chunk of that size saves a second copy of the whole.
  const stated = packed.readUInt32LE(packed.length - 4);
  const chunkSize = Math.max(constants.Z_DEFAULT_CHUNK, stated <= maxBytes ? stated + 1 : 0);
  try {
    return gunzipSync(packed, { maxOutputLength: maxBytes, chunkSize });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
