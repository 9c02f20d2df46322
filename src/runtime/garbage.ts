const MIB = 1 << 20;
/** Below this, V8's own pace does no harm. */
const FROM_BYTES = 128 * MIB;
const GROWTH = { least: 48 * MIB, share: 0.25 } as const;

let collect: (() => void) | undefined;
let afterLast = 0;

function inUse(): number {
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

/**
 * For between two steps that may each leave hundreds of megabytes of garbage. V8 lets the heap grow to four times what is
 * in use before it collects, and never finishes collecting while such steps follow one another.
 */
export async function collectGarbageIfDue(): Promise<void> {
  const now = inUse();
  afterLast = Math.min(afterLast, now);
  if (now < FROM_BYTES || now - afterLast < Math.max(GROWTH.least, afterLast * GROWTH.share)) return;
  collect ??= await exposeCollector();
  collect();
  afterLast = inUse();
}

/** The flag counts only for contexts that are made after it is set, so the program's own globals stay as they are. */
async function exposeCollector(): Promise<() => void> {
  const [v8, vm] = await Promise.all([import('node:v8'), import('node:vm')]);
  v8.setFlagsFromString('--expose-gc');
  return vm.runInNewContext('gc');
}
