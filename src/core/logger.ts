export interface Logger {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export type LogLevel = keyof Logger;

export function prefixed(log: Logger, prefix: string): Logger {
  const at = (level: LogLevel) => (message: string) => log[level](prefix + message);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

const LINES_PER_PERIOD = 5;
const PERIOD_MS = 10_000;

/** For warnings that can come once per message: lets a few through each period, and counts the rest. */
export function throttledWarnings(log: Logger): (message: string) => void {
  let seen = 0;
  const endPeriod = (): void => {
    if (seen > LINES_PER_PERIOD)
      log.warn(`${seen - LINES_PER_PERIOD} similar warnings were left out in ${PERIOD_MS / 1000} s`);
    seen = 0;
  };
  return (message) => {
    if (++seen === 1) setTimeout(endPeriod, PERIOD_MS).unref();
    if (seen <= LINES_PER_PERIOD) log.warn(message);
  };
}
