// A server whose offers a test writes in a JSON file, and can change at any time. Its tool `edit` changes them in this
// process alone, and announces that.
import { appendFileSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const LISTS = {
  'tools/list': 'tools',
  'prompts/list': 'prompts',
  'resources/list': 'resources',
  'resources/templates/list': 'resourceTemplates',
};

export function createResponder(file, notify) {
  const atStart = JSON.parse(readFileSync(file, 'utf8'));
  let edits = {};
  appendFileSync(`${file}.log`, 'start\n');

  function answer(method, params, script) {
    const { modern, instructions, version = '1', pageSize = Number.POSITIVE_INFINITY, ttlMs } = script;
    const capabilities = { tools: {}, prompts: {}, resources: {} };
    const serverInfo = { name: 'scripted', version };
    if (method === 'server/discover' && modern) {
      const _meta = { 'io.modelcontextprotocol/serverInfo': serverInfo };
      return { supportedVersions: ['2026-07-28'], capabilities, instructions, _meta };
    }
    if (method === 'initialize') {
      if (!params.capabilities.elicitation) edits = script.forPlainClients ?? {};
      return { protocolVersion: '2025-11-25', capabilities, instructions, serverInfo };
    }
    if (method === 'tools/call') {
      if (params.name !== 'edit') return { content: [] };
      edits = { ...edits, ...params.arguments };
      notify({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' });
      return { content: [] };
    }
    const items = script[LISTS[method]];
    if (!items) return undefined;
    const from = Number(params?.cursor ?? 0);
    const nextCursor = script.cursor ?? (from + pageSize < items.length ? String(from + pageSize) : undefined);
    return { [LISTS[method]]: items.slice(from, from + pageSize), nextCursor, ttlMs };
  }

  return ({ id, method, params }) => {
    if (id === undefined) return undefined;
    appendFileSync(`${file}.log`, `${method}\n`);
    const script = { ...(atStart.frozen ? atStart : JSON.parse(readFileSync(file, 'utf8'))), ...edits };
    if (script.silentOn === method) return undefined;
    if (script.failOn === (params?.cursor ?? method))
      return { jsonrpc: '2.0', id, error: { code: -32603, message: 'No' } };
    const result = answer(method, params, script);
    if (!result) return { jsonrpc: '2.0', id, error: { code: -32601, message: 'Method not found' } };
    return { jsonrpc: '2.0', id, result: script.modern ? { resultType: 'complete', ...result } : result };
  };
}

if (process.argv[2] === '--stdio') {
  if (JSON.parse(readFileSync(process.argv[3], 'utf8')).down) process.exit(1);
  const write = (message) => message && process.stdout.write(`${JSON.stringify(message)}\n`);
  const respond = createResponder(process.argv[3], write);
  createInterface({ input: process.stdin }).on('line', (line) => write(respond(JSON.parse(line))));
}
