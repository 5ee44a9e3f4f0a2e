import { join } from 'node:path';
import { readResourceFolders } from '../../runtime/config/documents.ts';
import { isFolder, resolvePath } from '../../runtime/config/files.ts';
import { Findings } from '../../runtime/config/findings.ts';
import { configError } from '../../runtime/config/setting.ts';
import type { ResourceContext } from '../../runtime/settings.ts';
import { daprHome } from '../run/plan.ts';
import { API_PORT_FLAGS } from '../run/ports.ts';
import { findRunFile, readRunFile } from '../run/run-file.ts';
import { sidecarEnvironment } from '../run/service.ts';
import { readSidecarSettings } from '../sidecar/settings.ts';
import type { DoctorFlags } from './flags.ts';

/** Stands for every app that no resource names. */
const ANY_APP = 'any app';

/** What each app that `given` describes would load its resources with. */
export async function findApps(
  given: string | undefined,
  flags: DoctorFlags,
  findings: Findings,
): Promise<ResourceContext[]> {
  const [cwd, env] = [process.cwd(), sidecarEnvironment(process.env)];
  const path = resolvePath(given ?? '.', cwd, env);
  const runFile = isFolder(path) ? findRunFile(path) : path;
  const appId = flags.get('app-id');
  if (runFile) {
    findings.noEffect('warn', flags.all('config'), 'the run file holds the settings');
    const apps = await appsOfRunFile(runFile, findings);
    const chosen = apps.filter((app) => !appId || app.appId === appId.trimmed());
    if (appId && chosen.length === 0) throw configError(runFile, `there is no usable app ${appId.shown()}`);
    return chosen;
  }

  const folder = given === undefined ? join(daprHome(undefined, cwd, env), 'components') : path;
  const context: ResourceContext = {
    appId: ANY_APP,
    resourcePaths: isFolder(folder) ? [folder] : [],
    configFiles: flags.all('config').map((file) => file.text()),
    cwd,
    env,
    kubernetes: false,
  };
  const ids = appId ? [appId.trimmed()] : await appIdsIn(context);
  return ids.map((id) => ({ ...context, appId: id }));
}

async function appsOfRunFile(file: string, findings: Findings): Promise<ResourceContext[]> {
  const apps: ResourceContext[] = [];
  for (const { flags, folder } of await readRunFile(file, process.env, findings)) {
    for (const name of API_PORT_FLAGS) if (!flags.get(name)) flags.set(name, 0);
    await findings.attempt(() => {
      const settings = readSidecarSettings(flags, folder, sidecarEnvironment(process.env));
      for (const { level, text } of settings.notices) findings.add(level, {}, text);
      apps.push(settings);
    });
  }
  return apps;
}

/** The apps that `scopes` name, and any other if a Component is for all. */
async function appIdsIn(context: ResourceContext): Promise<string[]> {
  // What is wrong with the files is found again when each app is checked.
  const documents = await readResourceFolders(context, new Findings());
  const named = [...new Set(documents.flatMap(({ scopes }) => scopes))].sort();
  const servesAll = documents.some(({ kind, scopes }) => kind === 'Component' && scopes.length === 0);
  return servesAll || named.length === 0 ? [...named, ANY_APP] : named;
}
