import type { Connection } from './connection.ts';
import { reasonOf, unlessForbidden } from './failures.ts';
import { PROBE_KEY } from './keys.ts';

/** The ways in which a Redis is set up to forget, or its user to be unable to keep what fails. */
export async function findRisks(connection: Connection): Promise<string[]> {
  const risks = new Set<string>();
  try {
    const hasOwnKeys =
      (await connection.link.send(PROBE_KEY, ['EXISTS', PROBE_KEY]).catch(unlessForbidden)) !== undefined;
    if (!hasOwnKeys || !connection.runsScripts) {
      risks.add(
        'this Redis user can publish at most: to subscribe, it needs EVAL and the keys "~busway:*", where retries and dead letters are kept',
      );
    }
    for (const info of await connection.link.sendToMasters(['INFO'])) {
      const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(String(info))?.[1];
      if (field('aof_enabled') === '0')
        risks.add('Redis has AOF off, so a restart loses recent messages: set "appendonly yes"');
      // Streams have no expiry, so the "volatile" policies never evict them.
      if (field('maxmemory') !== '0' && field('maxmemory_policy')?.startsWith('allkeys')) {
        risks.add(
          `Redis evicts keys when it is full (${field('maxmemory_policy')}), whole topics included: set "maxmemory-policy noeviction"`,
        );
      }
    }
  } catch (error) {
    risks.add(`it is not known whether Redis keeps its data: ${reasonOf(error)}`);
  }
  return [...risks];
}
