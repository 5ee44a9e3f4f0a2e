import type { Flags, FlagTable } from '../flags.ts';

export const DOCTOR_FLAGS = {
  'app-id': { value: 'id', short: 'a', help: 'check only this app (default: every app that the files name)' },
  config: { value: 'file', short: 'c', help: 'a Configuration to check with a resources folder; may be repeated' },
} as const satisfies FlagTable;

export type DoctorFlags = Flags<keyof typeof DOCTOR_FLAGS>;
