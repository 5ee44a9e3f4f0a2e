// Installs the dependencies, unless node_modules matches the lock file, and builds. It can import only Node's modules.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

function isInstalled(folder, { version, optional, devOptional }) {
  const manifest = `${folder}/package.json`;
  // Optional packages are mostly binaries for other platforms.
  if (!existsSync(manifest)) return Boolean(optional || devOptional);
  return JSON.parse(readFileSync(manifest, 'utf8')).version === version;
}

/** Only errors are shown. The shell finds npm.cmd on Windows. */
function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 'ignore', 'inherit'] });
  if (status === 0) return;
  console.error(`"${command}" failed; run it to see why.`);
  process.exit(status ?? 1);
}

const locked = Object.entries(JSON.parse(readFileSync('package-lock.json', 'utf8')).packages);
if (!locked.every(([folder, entry]) => folder === '' || isInstalled(folder, entry))) {
  console.log('Installing dependencies...');
  // The build tools are needed under NODE_ENV=production too.
  run('npm ci --include=dev --no-audit --no-fund');
}
run('npm run build');
