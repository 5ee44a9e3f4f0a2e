// Installs the dependencies, unless node_modules already matches the lock file. It may import only Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

function isInstalled(folder, { version, optional, devOptional }) {
  const manifest = `${folder}/package.json`;
  // Optional packages are mostly binaries for other platforms.
  if (!existsSync(manifest)) return Boolean(optional || devOptional);
  return JSON.parse(readFileSync(manifest, 'utf8')).version === version;
}

const locked = Object.entries(JSON.parse(readFileSync('package-lock.json', 'utf8')).packages);
if (!locked.every(([folder, entry]) => folder === '' || isInstalled(folder, entry))) {
  // The build tools are needed under NODE_ENV=production too. The shell finds npm.cmd on Windows.
  const { status } = spawnSync('npm ci --include=dev --no-audit --no-fund', { shell: true, stdio: 'inherit' });
  process.exitCode = status ?? 1;
}
