import type { Retention } from '../../core/retention.ts';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Credentials {
  readonly username?: string;
  readonly password?: string;
}

export interface RedisOptions extends Credentials {
  /** One server, some nodes of a cluster, or the sentinels. */
  readonly addresses: readonly [Address, ...Address[]];
  readonly topology:
    | { readonly kind: 'node' | 'cluster' }
    | ({ readonly kind: 'sentinel'; readonly masterName: string } & Credentials);
  readonly database: number;
  /** `ca`, `cert` and `key` are PEM text. */
  readonly tls?: {
    readonly rejectUnauthorized: boolean;
    readonly ca?: string;
    readonly cert?: string;
    readonly key?: string;
  };
  /** How long another program's consumer in a shared group may hold an entry before it is claimed. */
  readonly foreignLeaseMs: number;
  readonly retention: Retention;
}
