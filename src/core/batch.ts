/** Gathers what is added during one turn of the event loop and hands it over together, with no timer. */
export function batchPerTurn<T>(flush: (items: T[]) => void): (item: T) => void {
  let items: T[] = [];
  const handOver = (): void => {
    const batch = items;
    items = [];
    flush(batch);
  };
  return (item) => {
    if (items.push(item) === 1) setImmediate(handOver);
  };
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

const ACTIONS_PER_TURN = 16;

/**
 * Runs a few actions in each turn of the event loop, the first ones at once. HTTP/2 sends nothing until a turn ends, so
 * with one large batch the two ends of a connection would take turns at being idle.
 */
export function spreadOverTurns(): (action: () => void) => void {
  const waiting: (() => void)[] = [];
  let run = 0;
  const nextTurn = (): void => {
    run = 0;
    for (const action of waiting.splice(0, ACTIONS_PER_TURN)) offer(action);
  };
  const offer = (action: () => void): void => {
    if (run === ACTIONS_PER_TURN) waiting.push(action);
    else {
      if (++run === 1) setImmediate(nextTurn);
      action();
    }
  };
  return offer;
}
