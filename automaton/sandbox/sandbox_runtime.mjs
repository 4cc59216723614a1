// Print the shell command that sandbox-runtime makes of the rules on stdin. Nothing is started here.
// Its own command line is not used: that exits 0 after SIGINT, and lets every job write to /tmp/claude.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";

const WRAPPERS = {
  darwin: ["macos-sandbox-utils.js", "wrapCommandWithSandboxMacOS"],
  linux: ["linux-sandbox-utils.js", "wrapCommandWithSandboxLinux"],
};
const load = (file) => import(pathToFileURL(join(process.argv[2], "dist/sandbox", file)));
// Seatbelt compares with the spelling on disk, which may differ in case. A link stays a link.
const spelled = (path) => {
  if (!existsSync(path)) return path;
  const real = realpathSync.native(path);
  return realpathSync(path) === path ? real : join(realpathSync.native(dirname(path)), basename(path));
};

const rules = JSON.parse(readFileSync(0, "utf8"));
const [file, name] = WRAPPERS[process.platform];
const devices = (await load("sandbox-utils.js")).getDefaultWritePaths().filter((path) => path.startsWith("/dev/"));
const writable = rules.writable.map(spelled);
const helpers = join(process.argv[2], "vendor/seccomp"); // on Linux, one of them starts the job
const readable = [helpers, ...rules.readable].map(spelled);
const command = await (await load(file))[name]({
  command: rules.command,
  binShell: "/bin/bash",
  needsNetworkRestriction: true,
  httpProxyPort: rules.proxy_port ?? undefined,
  httpSocketPath: rules.proxy_socket ?? undefined,
  socksSocketPath: rules.proxy_socket ?? undefined,
  allowUnixSockets: writable,
  readConfig: { denyOnly: rules.hidden.map(spelled), allowWithinDeny: [...readable, ...writable] },
  writeConfig: { allowOnly: [...devices, ...writable], denyWithinAllow: [] },
});
process.stdout.write(JSON.stringify({ command, writable }));
