const CALLS_IN_ALL = 256;
const CALLS_FOR_EACH = 4;

/**
 * The consumers in one process that have no limit of the user's. Together they could open more connections than the
 * process or its app can bear, so those with work divide a number of calls. Unlike a gate, stuck ones cannot take all.
 */
export class Crowd {
  busy = 0;

  get callsEach(): number {
    return Math.max(CALLS_FOR_EACH, Math.floor(CALLS_IN_ALL / Math.max(1, this.busy)));
  }
}
