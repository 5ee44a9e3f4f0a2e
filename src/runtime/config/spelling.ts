import { distance } from 'fastest-levenshtein';

/** The candidate that `word` is most likely a slip for, if any is near enough. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = word.toLowerCase();
  let best: string | undefined;
  let bestDistance = Number.POSITIVE_INFINITY;
  for (const candidate of candidates) {
    const valid = candidate.toLowerCase();
    const edits = distance(typed, valid);
    const isPart = Math.min(typed.length, valid.length) >= 4 && (valid.includes(typed) || typed.includes(valid));
    if (edits < bestDistance && (isPart || edits <= Math.max(2, typed.length / 3))) {
      [best, bestDistance] = [candidate, edits];
    }
  }
  return best;
}

/** The end of a message about `word`; empty if no candidate is near. */
export function suggest(word: string, candidates: Iterable<string>): string {
  const meant = nearest(word, candidates);
  return meant ? `; did you mean ${meant}?` : '';
}
