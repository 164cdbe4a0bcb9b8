// What the trivial server says, over either transport. It does next to nothing, so that the gateway is what is measured.

const SERVER_INFO = { name: 'bench', version: '1.0.0' };
const CAPABILITIES = { tools: {} };
const PARAGRAPH =
  'The committee met on 12 March and reviewed 48 open items.\nMost were "routine", and three went back to their authors.\n';
const documents = new Map();

export function documentOf(bytes) {
  return PARAGRAPH.repeat(Math.ceil(bytes / PARAGRAPH.length)).slice(0, bytes);
}

/** `owner` goes into the schema, so that no two tools of a fleet can share a compiled one. */
export function toolNamed(name, owner = 'bench') {
  const properties = {
    text: { type: 'string', maxLength: 10_000, description: `The text for ${name} of ${owner}.` },
    count: { type: 'integer', minimum: 0 },
    bytes: { type: 'integer', minimum: 1, maximum: 20_000_000 },
  };
  return {
    name,
    description: 'Returns the text or, given bytes, a document of that size.',
    inputSchema: { type: 'object', properties, required: ['text', 'count'], additionalProperties: false },
    annotations: { readOnlyHint: true, destructiveHint: false },
  };
}

/** The JSON that answers a request. */
export function answer({ id, method, params }, era, listTools) {
  const result = resultOf(method, params, era, listTools);
  const outcome = result ? `"result":${result}` : '"error":{"code":-32601,"message":"Method not found"}';
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}`;
}

function resultOf(method, params, era, listTools) {
  const isModern = era === 'modern';
  if (method === 'tools/call') {
    return `{${isModern ? '"resultType":"complete",' : ''}"content":[{"type":"text","text":${textOf(params.arguments)}}]}`;
  }
  const cacheable = isModern ? { resultType: 'complete', ttlMs: 60_000, cacheScope: 'public' } : {};
  if (method === 'tools/list') return JSON.stringify({ ...cacheable, tools: listTools() });
  if (method === 'server/discover' && isModern) {
    const _meta = { 'io.modelcontextprotocol/serverInfo': SERVER_INFO };
    return JSON.stringify({ ...cacheable, supportedVersions: ['2026-07-28'], capabilities: CAPABILITIES, _meta });
  }
  if (method === 'initialize' && !isModern) {
    return JSON.stringify({ protocolVersion: '2025-11-25', capabilities: CAPABILITIES, serverInfo: SERVER_INFO });
  }
  return method === 'ping' && !isModern ? '{}' : undefined;
}

function textOf({ text, bytes }) {
  if (!bytes) return JSON.stringify(text);
  if (!documents.has(bytes)) documents.set(bytes, JSON.stringify(documentOf(bytes)));
  return documents.get(bytes);
}
