import { BuswayError } from '../../core/errors.ts';
import type { Notice } from '../settings.ts';
import { locate, type Setting } from './setting.ts';

export interface Finding {
  /** An error stops the start. What is skipped does not run, but everything else does. */
  readonly kind: 'error' | 'skipped' | 'warn' | 'info';
  readonly text: string;
}

interface Place {
  readonly origin?: string | undefined;
}

/** Everything there is to say about a configuration, so that one reading can report all of it. */
export class Findings {
  readonly all: Finding[] = [];

  add(kind: Finding['kind'], { origin }: Place, text: string): void {
    this.all.push({ kind, text: locate(origin, text) });
  }

  /** One finding for all of `settings`, if there are any. */
  noEffect(kind: 'warn' | 'info', settings: readonly Setting[], reason: string): void {
    const [first] = settings;
    if (!first) return;
    const names = settings.map(({ name }) => name).join(', ');
    this.add(kind, first, `${names} ${settings.length === 1 ? 'has' : 'have'} no effect: ${reason}`);
  }

  /** Runs `read`, and records its error in place of throwing it. */
  async attempt<T>(read: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof BuswayError)) throw error;
      this.add('error', {}, error.message);
      return undefined;
    }
  }

  hasErrors(): boolean {
    return this.all.some(({ kind }) => kind === 'error');
  }

  throwFirstError(): void {
    const error = this.all.find(({ kind }) => kind === 'error');
    if (error) throw new BuswayError('BAD_CONFIG', error.text);
  }

  notices(): Notice[] {
    return this.all.map(({ kind, text }) => ({ level: kind === 'info' ? 'info' : 'warn', text }));
  }
}
