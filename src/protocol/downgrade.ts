// Results as an older revision can hold them. docs/reference/protocol.md states each rule.
import {
  asArray,
  asObject,
  isObject,
  isObjectOrRaw,
  type Json,
  type JsonObject,
  RawJson,
  stringifyJson,
} from './json.js';
import type { Traits } from './revisions.js';

/** The member that holds a structured result which is not an object. */
const WRAPPER = 'result';
/** Clients that read every schema as draft-07 would misjudge a result by these, or fail the whole list. */
const NEWER_KEYWORDS = /"(prefixItems|minContains|\$dynamicRef|\$recursiveRef)":|"\$ref":"[^#]/;
const HOLDS_DATA = /^(const|enum|default|examples)$/;
const HOLDS_NAMES = /^(properties|patternProperties|\$defs|definitions|dependentSchemas|dependencies)$/;

/** `tool` is the definition of the tool that was called, if one was. */
export function downgradeResult(method: string, result: JsonObject, traits: Traits, tool?: JsonObject): JsonObject {
  if (tool) return downgradeToolResult(result, traits, tool);
  const { ttlMs: _, cacheScope: __, ...rest } = result;
  if (method === 'tools/list')
    return { ...rest, tools: asArray(rest.tools).map((each) => downgradeTool(asObject(each))) };
  if (method !== 'prompts/get' || !Array.isArray(rest.messages)) return rest;
  return { ...rest, messages: rest.messages.map((message) => downgradeMessage(asObject(message), traits)) };
}

export function downgradeMessage(message: JsonObject, traits: Traits): JsonObject {
  return { ...message, content: downgradeContent(message.content ?? null, traits) };
}

function downgradeToolResult(result: JsonObject, traits: Traits, tool: JsonObject): JsonObject {
  // Content is left as bytes only if every revision can hold it.
  const content =
    result.content instanceof RawJson
      ? result.content
      : asArray(result.content).map((block) => downgradeContent(block, traits));
  const structured = result.structuredContent;
  if (structured === undefined || (isObjectOrRaw(structured) && !needsWrapper(tool.outputSchema)))
    return { ...result, content };
  if (Array.isArray(content) && content.length === 0) content.push({ type: 'text', text: stringifyJson(structured) });
  return { ...result, content, structuredContent: { [WRAPPER]: structured } };
}

function downgradeContent(block: Json, traits: Traits): Json {
  const { type, annotations, _meta, ...rest } = asObject(block);
  if (traits.contentTypes.includes(type as string)) return block;
  if (type === 'audio') {
    return {
      type: 'resource',
      resource: { uri: 'isthmus:audio', mimeType: rest.mimeType, blob: rest.data },
      annotations,
      _meta,
    };
  }
  return { type: 'text', text: stringifyJson(block), annotations, _meta };
}

/** Definitions never change, and lists are asked for often. */
const downgradedTools = new WeakMap<JsonObject, JsonObject>();

export function downgradeTool(tool: JsonObject): JsonObject {
  let downgraded = downgradedTools.get(tool);
  if (!downgraded) {
    const inputSchema = withObjectProperties({ ...asObject(tool.inputSchema), type: 'object' });
    downgraded = { ...tool, inputSchema, outputSchema: downgradeOutputSchema(tool.outputSchema) };
    downgradedTools.set(tool, downgraded);
  }
  return downgraded;
}

function downgradeOutputSchema(schema: Json | undefined): JsonObject | undefined {
  if (!isObject(schema) || NEWER_KEYWORDS.test(stringifyJson(schema))) return undefined;
  if (!needsWrapper(schema)) return withObjectProperties(schema);
  const { $schema, $id: _, ...inner } = schema;
  return { $schema, type: 'object', properties: { [WRAPPER]: rebaseRefs(inner) }, required: [WRAPPER] };
}

function needsWrapper(outputSchema: Json | undefined): boolean {
  return isObject(outputSchema) && outputSchema.type !== 'object';
}

/** Older revisions want each property's schema to be an object, where JSON Schema also allows `true` and `false`. */
function withObjectProperties(schema: JsonObject): JsonObject {
  if (!isObject(schema.properties)) return schema;
  const properties = Object.entries(schema.properties).map(([name, property]) => [
    name,
    typeof property === 'boolean' ? (property ? {} : { not: {} }) : property,
  ]);
  return { ...schema, properties: Object.fromEntries(properties) };
}

/** With `byName`, the keys are the user's names for schemas, and no keywords. */
function rebaseRefs(schema: Json | undefined, byName = false): Json | undefined {
  if (Array.isArray(schema)) return schema.map((item) => rebaseRefs(item) ?? null);
  if (!isObject(schema)) return schema;
  const members = Object.entries(schema).map(([key, value]) => {
    if (byName) return [key, rebaseRefs(value)];
    if (key === '$ref' && typeof value === 'string')
      return [key, value.replace(/^#(?=\/|$)/, `#/properties/${WRAPPER}`)];
    return [key, HOLDS_DATA.test(key) ? value : rebaseRefs(value, HOLDS_NAMES.test(key))];
  });
  return Object.fromEntries(members);
}
