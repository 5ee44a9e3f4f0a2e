import type { Broker } from '../core/broker.ts';
import type { Logger } from '../core/logger.ts';
import type { BrokerSettings } from './settings.ts';

/** Loads the adapter, and only that one. Rejects if the settings can never work; a mere outage shows in `trouble`. */
export async function openBroker(settings: BrokerSettings, log: Logger): Promise<Broker> {
  switch (settings.kind) {
    case 'embedded':
      return (await import('../brokers/embedded/broker.ts')).EmbeddedBroker.open(settings, log);
    case 'redis':
      return (await import('../brokers/redis/broker.ts')).RedisBroker.open(settings, log);
  }
}
