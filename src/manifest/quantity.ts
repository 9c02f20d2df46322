const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d{1,3}))?$/;
const DECIMAL_EXPONENTS = new Map(Object.entries({ n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 }));
/** The server cuts a quantity with a binary suffix down to 64 bits. */
const MAX_BINARY = (2n ** 63n - 1n) * 10n ** 9n;

/** A Kubernetes quantity in billionths, rounded away from zero as the server does; undefined if it is not one. */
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

/** A quantity such as `512Mi`, in whole bytes. Text that is no quantity gives 0. */
export function bytesOf(quantity: string): number {
  return Number((parseQuantity(quantity) ?? 0n) / 10n ** 9n);
}
