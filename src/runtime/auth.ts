import { timingSafeEqual } from 'node:crypto';

/** With no token set, everyone is let in: the listeners are then on loopback only. */
export function tokenCheck(token: string | undefined): (given: unknown) => boolean {
  if (!token) return () => true;
  const expected = Buffer.from(token);
  return (given) => {
    // Node gives a header's bytes as Latin-1.
    const bytes = Buffer.from(typeof given === 'string' ? given : '', 'latin1');
    return bytes.length === expected.length && timingSafeEqual(bytes, expected);
  };
}
