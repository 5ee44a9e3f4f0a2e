import type { Findings } from './findings.ts';
import { readYamlFile, type YamlNode } from './yaml.ts';

const UNUSED_SECTIONS = {
  tracing: 'Busway passes trace context on, but exports no spans',
  metric: 'Busway serves no metrics',
  metrics: 'Busway serves no metrics',
  logging: 'use --enable-api-logging',
  mtls: 'it covers calls between sidecars, which Busway never makes',
  accessControl: 'it covers service invocation, which Busway does not serve',
  nameResolution: 'it covers service invocation, which Busway does not serve',
  secrets: 'it covers the secrets API, which Busway does not serve',
  workflow: 'Busway runs no workflows',
  wasm: 'Busway runs no WebAssembly components',
} as const;
const UNUSED_KEYS = Object.keys(UNUSED_SECTIONS) as (keyof typeof UNUSED_SECTIONS)[];
const PIPELINES = ['httpPipeline', 'appHttpPipeline'] as const;

export interface Configuration {
  readonly hotReload: boolean;
  /** Component types that must not be loaded, in lower case, each with or without `/version`. */
  readonly deniedTypes: readonly string[];
}

/** Reads the files given by --config. Later ones win. */
export async function readConfiguration(files: readonly string[], findings: Findings): Promise<Configuration> {
  let configuration: Configuration = { hotReload: true, deniedTypes: [] };
  for (const file of files) {
    await findings.attempt(() => {
      for (const root of readYamlFile(file)) configuration = applyDocument(root, configuration, findings);
    });
  }
  return configuration;
}

function applyDocument(root: YamlNode, earlier: Configuration, findings: Findings): Configuration {
  const fields = root.fields(['apiVersion', 'kind', 'metadata', 'spec'], findings);
  fields.get('kind')?.oneOf(['Configuration']);
  const spec = fields.get('spec')?.fields(['features', 'components', 'api', ...PIPELINES, ...UNUSED_KEYS], findings);
  if (!spec) return earlier;

  for (const key of UNUSED_KEYS) findings.noEffect('info', spec.among([key]), UNUSED_SECTIONS[key]);
  for (const pipeline of spec.among(PIPELINES)) {
    if (!pipeline.fields(['handlers'], findings).get('handlers')?.items().length) continue;
    findings.add(
      'error',
      pipeline,
      `${pipeline.name} is refused: Busway runs no middleware, and yours may guard access`,
    );
  }
  const api = spec.get('api')?.fields(['allowed', 'denied'], findings);
  for (const list of api?.among(['allowed', 'denied']) ?? []) {
    if (list.items().length === 0) continue;
    findings.add('error', list, `api.${list.name} is refused: Busway cannot enforce it; use topic scopes and a token`);
  }

  let { hotReload } = earlier;
  for (const item of spec.get('features')?.items() ?? []) {
    const feature = item.fields(['name', 'enabled'], findings);
    const [name, enabled] = [feature.require('name'), feature.get('enabled')?.boolean() ?? false];
    if (name.trimmed().toLowerCase() === 'hotreload') hotReload = enabled;
    else if (enabled) findings.add('info', name, `the feature ${name.shown()} has no effect`);
  }
  const denied = spec.get('components')?.fields(['deny'], findings).get('deny')?.items();
  return { hotReload, deniedTypes: denied?.map((type) => type.trimmed().toLowerCase()) ?? earlier.deniedTypes };
}
