import { DaprError } from '../dapr/errors.ts';
import { sizeOfMetadata } from '../dapr/metadata.ts';

const MAX_ATTRIBUTES = 1000;
const MAX_SIZE = 2 ** 20;

/** What callers have added to the sidecar's metadata. */
export class Attributes {
  #values: Readonly<Record<string, string>> = {};

  get all(): Readonly<Record<string, string>> {
    return this.#values;
  }

  set(key: string, value: string): void {
    const values = { ...this.#values, [key]: value };
    if (Object.keys(values).length > MAX_ATTRIBUTES || sizeOfMetadata(values) > MAX_SIZE) {
      throw new DaprError(
        'malformed',
        `the metadata holds at most ${MAX_ATTRIBUTES} attributes, of ${MAX_SIZE} characters in all`,
      );
    }
    this.#values = values;
  }
}
