type Release = () => unknown;

/** Owns the processes, sockets and folders of one run, and releases them however the run ends. */
export class Scope {
  readonly #ending = new AbortController();
  readonly #releases: Release[] = [];
  /** Aborted once the run is over, so that its loops stop. */
  readonly signal: AbortSignal = this.#ending.signal;

  static async run<T>(limitSeconds: number, interruption: AbortSignal, work: (scope: Scope) => Promise<T>): Promise<T> {
    const scope = new Scope();
    const failed = new Promise<never>((_, reject) => {
      scope.signal.addEventListener('abort', () => reject(scope.signal.reason));
    });
    const interrupt = (): void => scope.fail(new Error('Interrupted'));
    interruption.addEventListener('abort', interrupt);
    const deadline = setTimeout(() => scope.fail(new Error(`Not done after ${limitSeconds} s`)), limitSeconds * 1000);
    try {
      return await Promise.race([work(scope), failed]);
    } finally {
      clearTimeout(deadline);
      interruption.removeEventListener('abort', interrupt);
      scope.#ending.abort();
      // Whatever failed to start has already failed the run, and must not keep the rest alive.
      for (const release of scope.#releases.reverse()) await Promise.allSettled([release()]);
    }
  }

  /** Creates something unless the run is over. What is still starting at the end is awaited, then released. */
  own<T>(create: () => T, release: (resource: Awaited<T>) => unknown): T {
    this.signal.throwIfAborted();
    const resource = create();
    this.#releases.push(async () => release(await resource));
    return resource;
  }

  fail(error: Error): void {
    this.#ending.abort(error);
  }
}
