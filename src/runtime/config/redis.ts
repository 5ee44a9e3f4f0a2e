import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIPv6 } from 'node:net';
import type { Address, RedisOptions } from '../../brokers/redis/options.ts';
import type { Fields } from './fields.ts';
import type { Findings } from './findings.ts';
import { RETENTION_KEYS, readRetention } from './retention.ts';
import type { Setting } from './setting.ts';

const DEFAULT_PORT = 6379;
const DEFAULT_PROCESSING_TIMEOUT_MS = 60_000;

const SENTINEL_KEYS = ['sentinelMasterName', 'sentinelUsername', 'sentinelPassword'] as const;
const TLS_KEYS = ['caCert', 'clientCert', 'clientKey'] as const;
const ENTRA_KEYS = ['useEntraID', 'useAzureAD'] as const;
const TUNING_KEYS = [
  'redeliverInterval',
  'queueDepth',
  'redisMaxRetries',
  'redisMinRetryInterval',
  'redisMaxRetryInterval',
  'dialTimeout',
  'readTimeout',
  'writeTimeout',
  'poolSize',
  'poolTimeout',
  'minIdleConns',
  'maxConnAge',
  'idleTimeout',
  'idleCheckFrequency',
] as const;
const STATE_STORE_KEYS = ['ttlInSeconds', 'queryIndexes', 'maxRetries', 'maxRetryBackoff'] as const;

export const REDIS_KEYS = [
  'redisHost',
  'redisPort',
  'redisUsername',
  'redisPassword',
  'redisDB',
  'redisType',
  'failover',
  'enableTLS',
  'insecureSkipTLSVerify',
  'processingTimeout',
  ...RETENTION_KEYS,
  ...SENTINEL_KEYS,
  ...TLS_KEYS,
  ...ENTRA_KEYS,
  ...TUNING_KEYS,
  ...STATE_STORE_KEYS,
] as const;

type RedisFields = Pick<Fields<(typeof REDIS_KEYS)[number]>, 'get' | 'require' | 'among'>;

export function readRedisOptions(fields: RedisFields, findings: Findings): RedisOptions {
  const entra = fields.among(ENTRA_KEYS).find((setting) => setting.boolean());
  if (entra) throw entra.error(`${entra.name} is not supported: sign in with redisUsername and redisPassword`);
  findings.noEffect('info', fields.among(TUNING_KEYS), 'Busway manages its own connections and redelivery');
  findings.noEffect('info', fields.among(STATE_STORE_KEYS), 'only a state store reads it');

  const topology = readTopology(fields, findings);
  const addresses = readAddresses(fields);
  if (topology.kind === 'node' && addresses.length > 1) {
    throw fields.require('redisHost').error('several hosts need redisType: cluster, or failover: true for sentinels');
  }
  return {
    addresses,
    topology,
    username: fields.get('redisUsername')?.text(),
    password: fields.get('redisPassword')?.text(),
    database: readDatabase(fields.get('redisDB'), topology, findings),
    tls: readTls(fields, findings),
    foreignLeaseMs: readProcessingTimeout(fields.get('processingTimeout'), findings),
    retention: readRetention(fields),
  };
}

function readTopology(fields: RedisFields, findings: Findings): RedisOptions['topology'] {
  const kind = fields.get('redisType')?.oneOf(['node', 'cluster']) ?? 'node';
  if (!fields.get('failover')?.boolean()) {
    findings.noEffect('warn', fields.among(SENTINEL_KEYS), 'failover is not true');
    return { kind };
  }
  return {
    kind: 'sentinel',
    masterName: fields.require('sentinelMasterName').trimmed(),
    username: fields.get('sentinelUsername')?.text(),
    password: fields.get('sentinelPassword')?.text(),
  };
}

function readAddresses(fields: RedisFields): RedisOptions['addresses'] {
  const hosts = fields.require('redisHost');
  const sharedPort = fields.get('redisPort')?.port() || undefined;
  const read = (text = ''): Address => {
    const match = /^(?:\[(.+)\]|([\w.-]+))(?::(\d+))?$/.exec(isIPv6(text) ? `[${text}]` : text);
    const host = match?.[1] ?? match?.[2];
    const port = Number(match?.[3] ?? sharedPort ?? DEFAULT_PORT);
    // The value is not shown, since a URL may hold a password.
    if (!host || port < 1 || port > 65_535) {
      throw hosts.error('redisHost must be host:port, or several with commas between, with no scheme or password');
    }
    if (sharedPort && port !== sharedPort) throw hosts.error('the port in redisHost differs from redisPort');
    return { host, port };
  };
  const [first, ...rest] = hosts.commaList();
  return [read(first), ...rest.map(read)];
}

function readDatabase(setting: Setting | undefined, { kind }: RedisOptions['topology'], findings: Findings): number {
  const database = setting?.integer(0) ?? 0;
  if (!setting || database === 0 || kind !== 'cluster') return database;
  findings.noEffect('warn', [setting], 'a cluster has only database 0');
  return 0;
}

function readProcessingTimeout(setting: Setting | undefined, findings: Findings): number {
  const ms = setting?.duration();
  if (setting && ms === 0) {
    findings.add('warn', setting, "processingTimeout 0 would strand a crashed daprd's messages, so 60s is used");
  }
  return ms || DEFAULT_PROCESSING_TIMEOUT_MS;
}

function readTls(fields: RedisFields, findings: Findings): RedisOptions['tls'] {
  const skipVerify = fields.get('insecureSkipTLSVerify');
  const rejectUnauthorized = !skipVerify?.boolean();
  if (!fields.get('enableTLS')?.boolean()) {
    findings.noEffect('warn', fields.among(TLS_KEYS), 'enableTLS is not true, so the connection is not encrypted');
    return undefined;
  }
  if (skipVerify && !rejectUnauthorized) {
    findings.add('warn', skipVerify, "the server's certificate is not checked; caCert can name a private authority");
  }
  const ca = fields.get('caCert');
  if (ca) parsePem(ca, 'certificate', (pem) => new X509Certificate(pem));
  if (fields.among(['clientCert', 'clientKey']).length === 0) return { rejectUnauthorized, ca: ca?.text() };

  const [cert, key] = [fields.require('clientCert'), fields.require('clientKey')];
  const certificate = parsePem(cert, 'certificate', (pem) => new X509Certificate(pem));
  if (!certificate.checkPrivateKey(parsePem(key, 'private key', createPrivateKey))) {
    throw key.error('clientKey does not belong to clientCert');
  }
  return { rejectUnauthorized, ca: ca?.text(), cert: cert.text(), key: key.text() };
}

function parsePem<T>(setting: Setting, what: string, parse: (pem: string) => T): T {
  try {
    return parse(setting.text());
  } catch {
    throw setting.error(`${setting.name} must be the PEM text of a ${what}, with its line breaks, and not a path`);
  }
}
