import type { Retention } from '../../core/retention.ts';

export interface EmbeddedOptions {
  /** The store's folder, as an absolute path. Without one the store is private and ends with the process. */
  readonly path?: string;
  readonly retention: Retention;
}
