import { afterAll, describe } from 'vitest';
import { embeddedSettings } from '../support/brokers.ts';
import { makeFolder, removeFolder } from '../support/folders.ts';
import { describeConformance } from './conformance.ts';

describe('in a folder', () => {
  const folder = makeFolder();
  afterAll(() => removeFolder(folder));
  describeConformance({ settings: () => embeddedSettings(folder) });
});

describe('throw-away', () => {
  describeConformance({ settings: () => embeddedSettings(undefined) });
});
