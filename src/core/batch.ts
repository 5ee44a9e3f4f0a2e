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
