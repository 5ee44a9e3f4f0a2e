import { BLANK_SEQUENCE, SEQUENCE_KEY } from './sequence.ts';

const CUSTOMERS = ['Ada Okafor', 'Zoë Lindqvist', 'Mateo Ruiz', 'Priya Nair', '山田 花子', "Sean O'Neill", 'Li Wei'];
const COUNTRIES = ['NG', 'SE', 'MX', 'IN', 'JP', 'IE', 'US', 'DE'];
const PRODUCTS = ['Desk lamp', 'Monitor, 27"', 'USB-C cable', 'Café filter', 'Notebook', 'Trail shoes', 'Kettle'];
const REMARKS = ['Leave at the door. ', 'Ring twice. ', 'Call before noon. ', 'Second floor, left. ', 'No plastic. '];

/** Makes varied JSON orders: the same ones for the same seed. */
export class Orders {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** An order of exactly `bytes` bytes, with a blank sequence number. */
  next(bytes: number): string {
    const order = {
      [SEQUENCE_KEY]: BLANK_SEQUENCE,
      placedAt: new Date(Date.UTC(2026, 0) + this.#below(30_000_000) * 1000).toISOString(),
      customer: { name: this.#pick(CUSTOMERS), country: this.#pick(COUNTRIES) },
      express: this.#below(4) === 0,
      lines: [] as object[],
      remark: '',
    };
    let room = bytes - Buffer.byteLength(JSON.stringify(order));
    for (;;) {
      const line = this.#line();
      const size = Buffer.byteLength(JSON.stringify(line)) + (order.lines.length > 0 ? ','.length : 0);
      if (size > room) break;
      order.lines.push(line);
      room -= size;
    }
    order.remark = ''.padEnd(room, this.#pick(REMARKS));
    return JSON.stringify(order);
  }

  #line(): object {
    return {
      sku: this.#below(36 ** 6)
        .toString(36)
        .toUpperCase(),
      product: this.#pick(PRODUCTS),
      quantity: 1 + this.#below(12),
      price: this.#below(50_000) / 100,
    };
  }

  #pick(choices: readonly string[]): string {
    return choices[this.#below(choices.length)] ?? '';
  }

  // A linear congruential generator, of which only the high bits are used.
  #below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }
}
