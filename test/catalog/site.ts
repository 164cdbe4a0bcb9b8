// A catalog on the real settings, store, ledger and upstreams, in front of scripted servers.

import { copyFileSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import pino from 'pino';
import { onTestFinished } from 'vitest';
import { openCatalog } from '../../src/catalog/index.js';
import { createLiveSettings, resolveSettings } from '../../src/config/index.js';
import { createScanner } from '../../src/governance/scans/index.js';
import { openLedger } from '../../src/ledger/index.js';
import { Cancellation } from '../../src/protocol/call.js';
import { openStore } from '../../src/store/index.js';
import { SealedLogins } from '../../src/store/logins.js';
import { createTelemetry } from '../../src/telemetry/index.js';
import { createUpstreams } from '../../src/upstream/index.js';
import { createCredentials } from '../../src/upstream/oauth/index.js';
import { testClock } from '../support/clock.js';
import { createResponder } from './scripted-server.js';

export const tool = (name, rest = {}) => ({ name, description: 'Plain.', inputSchema: { type: 'object' }, ...rest });
export const view = (rest = {}) => ({ agent: 'ann', workspace: 'default', apps: false, ...rest });

function createFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'isthmus-catalog-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A scripted server as a program. Use `served` unless its processes are the subject. */
export function scripted(script) {
  const folder = createFolder();
  const [file, program] = [join(folder, 'script.json'), join(folder, 'server.mjs')];
  copyFileSync(new URL('scripted-server.js', import.meta.url), program);
  writeFileSync(`${file}.log`, '');
  const change = (changes) => {
    writeFileSync(`${file}.new`, JSON.stringify(Object.assign(script, changes)));
    renameSync(`${file}.new`, file);
  };
  change({});
  return {
    file,
    program,
    change,
    settings: { command: process.execPath, args: [program, '--stdio', file] },
    count: (method) => readFileSync(`${file}.log`, 'utf8').split(`${method}\n`).length - 1,
  };
}

/** Answers HTTP requests with the responder that `responderFor` picks. */
export const answering = (responderFor) => async (request, response) => {
  if (request.method !== 'POST') return void response.writeHead(405).end();
  const answer = responderFor(request)(await json(request));
  response.writeHead(answer ? 200 : 202, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
};

/** Resolves to the port. */
export async function listen(server) {
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

/** A scripted server over HTTP, inside the test's process. */
export async function served(script) {
  const server = scripted(script);
  const respond = createResponder(server.file, () => {});
  const port = await listen(createServer(answering(() => respond)));
  return { ...server, settings: { url: `http://127.0.0.1:${port}/mcp` } };
}

export async function openSite(document, dataDir = createFolder(), logins = undefined) {
  const resolve = (file) => resolveSettings({ ...file, dataDir }, { env: { ISTHMUS_SECRET: 's'.repeat(32) } });
  const settings = createLiveSettings(resolve(document));
  const clock = testClock();
  const log = pino({ level: 'silent' });
  const telemetry = await createTelemetry(settings, { log });
  const alerts = [];
  telemetry.alerts.quarantine = (notice) => alerts.push(notice);
  const store = await openStore(settings.current, log);
  const ledger = await openLedger(store, log);
  const credentials = logins ?? createCredentials({ logins: new SealedLogins(store), log });
  const upstreams = createUpstreams({ settings, clock, log, credentials, record() {} });
  const scanProse = (workspace, value) => createScanner(settings.current.workspaces.get(workspace).scans).prose(value);
  const catalog = await openCatalog({ settings, clock, upstreams, store, ledger, telemetry, scanProse });
  const changes = [];
  catalog.onChange((change) => changes.push(change));

  let closing: Promise<void> | undefined;
  const closeAll = async () => {
    for (const part of [catalog, upstreams, ledger, store, telemetry]) await part.close();
  };
  const close = () => {
    closing ??= closeAll();
    return closing;
  };
  onTestFinished(close);

  const definitions = async (as = view(), collection = 'tools') =>
    (await catalog.list(collection, as)).items.map(({ definition }) => definition);
  return {
    ...{ catalog, clock, store, telemetry, dataDir, alerts, changes, close, definitions },
    reload: (file) => settings.replace(resolve(file)),
    names: async (as?, collection?) => (await definitions(as, collection)).map((item) => item.uri ?? item.name),
    rows: (event) => ledger.query({ event, order: 'oldest', limit: 100 }),
    approve: (server = 'a') => catalog.approve(server, catalog.diff(server).digest, 'olga'),
    /** As the gateway does it. Resolves to `ok`, or to the code of the refusal. */
    async call(name, args = {}, as = view()) {
      try {
        const found = await catalog.findTool(name, as);
        const objection = catalog.objection(found.server) ?? found.check(args);
        if (objection) return objection.code;
        const peer = { agent: as.agent, workspace: as.workspace, capabilities: {} };
        const request = { peer, method: 'tools/call', params: { name: found.name, arguments: args } };
        await upstreams.get(found.server).send(request, { cancellation: new Cancellation(), notify() {} });
        return 'ok';
      } catch (error) {
        return error.code;
      }
    },
  };
}

/** One scripted server with the id `a`, already synced. With `stdio` in its script, it is a program. */
export async function openOne(script, serverSettings = {}, rest = {}) {
  const server = script.stdio ? scripted(script) : await served(script);
  const document = { mcpServers: { a: { ...server.settings, ...serverSettings } }, ...rest };
  const site = await openSite(document);
  await site.catalog.ready();
  return { server, document, site, catalog: site.catalog };
}
