// The "Conversion rules" of docs/reference/protocol.md, written from that page: from what a client gets directly, what
// it is to get through the gateway. A difference that has no rule on that page does not belong here.
import { MODERN } from '../support/clients.js';
import { encode } from './exact-json.js';

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const isWrapped = (schema) => schema !== undefined && schema.type !== 'object';

function schemaFor(schema) {
  if (isWrapped(schema)) return { type: 'object', properties: { result: schema }, required: ['result'] };
  if (!schema?.properties) return schema;
  const asObject = (property) => (property === true ? {} : property || { not: {} });
  return { ...schema, properties: mapValues(schema.properties, asObject) };
}

export function toolFor(revision, tool) {
  if (revision === MODERN) return tool;
  return { ...tool, inputSchema: schemaFor(tool.inputSchema), outputSchema: schemaFor(tool.outputSchema) };
}

function blockFor(revision, block) {
  const { type, annotations, _meta, mimeType, data } = block;
  if (type === 'audio' && revision === '2024-11-05') {
    return { type: 'resource', resource: { uri: 'isthmus:audio', mimeType, blob: data }, annotations, _meta };
  }
  const isUnknown = type === 'hologram' || (type === 'resource_link' && revision < '2025-06-18');
  return isUnknown ? { type: 'text', text: encode(block), annotations, _meta } : block;
}

export function resultFor(revision, method, result, tool) {
  if (revision === MODERN) return result;
  if (method === 'prompts/get') {
    const messages = result.messages.map((message) => ({ ...message, content: blockFor(revision, message.content) }));
    return { ...result, messages };
  }
  if (method !== 'tools/call') return result;
  const content = result.content.map((block) => blockFor(revision, block));
  const value = result.structuredContent;
  if (value === undefined || (isObject(value) && !isWrapped(tool.outputSchema))) return { ...result, content };
  if (content.length === 0) content.push({ type: 'text', text: encode(value) });
  return { ...result, content, structuredContent: { result: value } };
}

export function errorFor(revision, { method, params }, error) {
  if (method !== 'resources/read' && revision === MODERN && error.code === -32002) return { ...error, code: -32602 };
  if (method !== 'resources/read' || ![-32602, -32002].includes(error.code)) return error;
  const data = isObject(error.data) ? error.data : { details: error.data ?? undefined };
  return { ...error, code: revision === MODERN ? -32602 : -32002, data: { ...data, uri: params.uri } };
}

/** `anyId` stands for an `elicitationId` of the gateway's choosing. */
export function questionFor(revision, { method, params }, anyId) {
  if (params.elicitationId) return { method, params: { ...params, elicitationId: anyId } };
  return {
    method,
    params: params.mode === 'form' && revision < '2025-11-25' ? { ...params, mode: undefined } : params,
  };
}

export function requestFor(method, params) {
  return method === 'tools/call' ? { arguments: {}, ...params } : params;
}
