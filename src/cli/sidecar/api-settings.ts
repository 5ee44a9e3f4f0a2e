import { BlockList, isIP, isIPv6 } from 'node:net';
import { resolve } from 'node:path';
import type { ApiSettings } from '../../dapr/settings.ts';
import type { Findings } from '../../runtime/config/findings.ts';
import type { Setting } from '../../runtime/config/setting.ts';
import type { Environment } from '../../runtime/settings.ts';
import type { SidecarFlags } from './flags.ts';

const KIB = 1024;
const MIB = 1024 * KIB;
const MAX_BODY_BYTES = 256 * MIB;
const MIN_HEADER_BYTES = 16 * KIB;
const SIZE_UNITS: Readonly<Record<string, number>> = { k: 1e3, m: 1e6, g: 1e9, ki: KIB, mi: MIB, gi: 1024 * MIB };

export function readHttpPort(flags: SidecarFlags): number {
  return flags.get('dapr-http-port')?.port() ?? 3500;
}

export function readApiSettings(flags: SidecarFlags, cwd: string, env: Environment, findings: Findings): ApiSettings {
  const token = env.DAPR_API_TOKEN || undefined;
  const socketFolder = flags.get('unix-domain-socket')?.text();
  const probePort = flags.get('dapr-public-port')?.port();
  const probeAddress = flags.get('dapr-public-listen-address');
  const headerBytes = readSize(flags.get('read-buffer-size'), flags.get('dapr-http-read-buffer-size'), KIB);
  return {
    addresses: socketFolder ? undefined : readListenAddresses(flags.get('dapr-listen-addresses'), token),
    httpPort: readHttpPort(flags),
    grpcPort: flags.get('dapr-grpc-port')?.port(),
    socketFolder: socketFolder && resolve(cwd, socketFolder),
    probes: probePort
      ? { port: probePort, address: probeAddress && readHost(probeAddress.trimmed(), probeAddress) }
      : undefined,
    token,
    maxBodyBytes: readMaxBodyBytes(flags, findings),
    maxHeaderBytes: Math.min(Math.max(MIN_HEADER_BYTES, headerBytes ?? 0), MAX_BODY_BYTES),
  };
}

/** A name or an IP address, without the brackets that Dapr wants around IPv6. */
export function readHost(text: string, setting: Setting): string {
  const host = text.replace(/^\[(.*)\]$/, '$1');
  if (isIP(host) || /^[\w.-]+$/.test(host)) return host;
  throw setting.invalid('a host name or an IP address, with no port');
}

function readListenAddresses(setting: Setting | undefined, token: string | undefined): string[] | undefined {
  if (!setting?.commaList().length) return undefined;
  const addresses = [...new Set(setting.commaList().map((text) => readHost(text, setting)))];
  const open = addresses.find((address) => !isLoopback(address));
  if (open && !token) {
    throw setting.error(`${setting.name} would open the API on ${open} to anyone: set DAPR_API_TOKEN, or use loopback`);
  }
  return addresses;
}

export function isLoopback(host: string): boolean {
  if (!isIP(host)) return host.toLowerCase() === 'localhost';
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return loopback.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

function readMaxBodyBytes(flags: SidecarFlags, findings: Findings): number {
  const [size, oldSize] = [flags.get('max-body-size'), flags.get('dapr-http-max-request-size')];
  const bytes = readSize(size, oldSize, MIB) ?? 4 * MIB;
  if (bytes > 0 && bytes <= MAX_BODY_BYTES) return bytes;
  findings.add('warn', size ?? {}, 'request bodies are limited to 256Mi, the most that Busway takes');
  return MAX_BODY_BYTES;
}

/** A Kubernetes quantity, or else the older flag's count of `oldUnit`s. Undefined for -1, which means the default. */
function readSize(size: Setting | undefined, oldSize: Setting | undefined, oldUnit: number): number | undefined {
  if (!size) {
    const count = oldSize?.integer(-1) ?? -1;
    return count < 0 ? undefined : count * oldUnit;
  }
  if (size.trimmed() === '-1') return undefined;
  const match = /^(\d+(?:\.\d+)?(?:e\d+)?)([kMG]|[KMG]i)?$/.exec(size.trimmed());
  if (!match) throw size.invalid('a size such as 4096, 512Ki or 16Mi');
  return Math.ceil(Number(match[1]) * (SIZE_UNITS[match[2]?.toLowerCase() ?? ''] ?? 1));
}
