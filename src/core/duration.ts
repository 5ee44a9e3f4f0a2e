const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;

/** Milliseconds in a duration such as `1h30m`, or in a bare whole number of `bareUnit`s. Undefined if it is neither. */
export function parseDuration(text: string, bareUnit: 'ms' | 's'): number | undefined {
  const sign = text.startsWith('-') ? -1 : 1;
  const unsigned = text.replace(/^[+-]/, '');
  const terms = /^\d+$/.test(unsigned) ? unsigned + bareUnit : unsigned;
  let total = 0;
  let read = 0;
  for (const [term, amount, unit = ''] of terms.matchAll(TERM)) {
    total += Number(amount) * (UNIT_MS[unit] ?? 0);
    read += term.length;
  }
  return read > 0 && read === terms.length && Number.isFinite(total) ? sign * total : undefined;
}
