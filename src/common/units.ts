const UNITS = new Map(Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 }));
const BELOW_MS = new Map(Object.entries({ us: 1e-3, '\u00b5s': 1e-3, '\u03bcs': 1e-3, ns: 1e-6 }));
const PART = /(\d+(?:\.\d*)?|\.\d+)([mnu\u00b5\u03bc]?s|m|h|d)/gy;
/** Go counts nanoseconds in 64 bits, which is 292 years. */
const MAX_MS = 2 ** 63 / 1e6;
const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d{1,3}))?$/;
const DECIMAL_EXPONENTS = new Map(Object.entries({ n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 }));
/** The server cuts a quantity with a binary suffix down to 64 bits. */
const MAX_BINARY = (2n ** 63n - 1n) * 10n ** 9n;

/** Returns the milliseconds in a Go duration such as `1h30m`, with `d` for days, unless it is invalid or negative. */
export function parseDuration(text: string): number | undefined {
  const parts = text.replace(/^\+/, '');
  if (parts === '0') return 0;
  if (parts === '' || parts.replace(PART, '') !== '') return undefined;
  let total = 0;
  for (const [, amount, unit = ''] of parts.matchAll(PART))
    total += Number(amount) * (UNITS.get(unit) ?? BELOW_MS.get(unit) ?? 0);
  return total < MAX_MS ? Math.round(total) : undefined;
}

/** Writes a duration in its two largest units, such as `2h5m`. */
export function formatDuration(milliseconds: number): string {
  let left = Math.max(0, Math.round(milliseconds / 1000) * 1000);
  const parts = [...UNITS].map(([unit, size]) => {
    const amount = Math.floor(left / size);
    left -= amount * size;
    return amount > 0 ? `${amount}${unit}` : '';
  });
  const first = parts.findIndex(Boolean);
  return first < 0 ? '0s' : parts.slice(first, first + 2).join('');
}

/** Writes a time as Kubernetes does: in RFC 3339, with whole seconds. */
export function formatTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** Limits a delay to 32 bits, since Node fires a timer with a longer one at once. */
export function timerDelay(milliseconds: number): number {
  return Math.min(milliseconds, 2 ** 31 - 1);
}

/** Returns a Kubernetes quantity in billionths, rounded away from zero as the server does, if the text is one. */
export function parseQuantity(text: string): bigint | undefined {
  const [, sign, whole = '', fraction = '', binary, decimal = '', exponent] = QUANTITY.exec(text.trim()) ?? [];
  if (whole + fraction === '') return undefined;
  const power = 9 - fraction.length + (DECIMAL_EXPONENTS.get(decimal) ?? Number(exponent ?? 0));
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? 'KMGTPE'.indexOf(binary) + 1 : 0);
  const exact = power >= 0 ? digits * 10n ** BigInt(power) : divideUp(digits, 10n ** BigInt(-power));
  const size = binary && exact > MAX_BINARY ? MAX_BINARY : exact;
  return sign === '-' ? -size : size;
}

/** Rounds billionths up to thousandths, as the server does in lists of resources. */
export function inThousandths(billionths: bigint): bigint {
  return divideUp(billionths, 1_000_000n);
}

function divideUp(value: bigint, divisor: bigint): bigint {
  return value < 0n ? -divideUp(-value, divisor) : (value + divisor - 1n) / divisor;
}

/** Returns a quantity such as `512Mi` in whole bytes, or 0 if the text is no quantity. */
export function bytesOf(quantity: string): number {
  return Number((parseQuantity(quantity) ?? 0n) / 10n ** 9n);
}
