// A server's question as each revision words it, and the answer as the server expects it.
import type { InputRequest } from './call.js';
import { downgradeMessage } from './downgrade.js';
import { asArray, asObject, asString, isObject, type Json, type JsonObject } from './json.js';
import type { Traits } from './revisions.js';

export interface LegacyQuestion {
  params?: JsonObject;
  /** Turns the client's answer into one to the original question. */
  restore(answer: JsonObject): JsonObject;
}

type Option = { value: string; title: string };

const unchanged = (answer: JsonObject): JsonObject => answer;

export function modernQuestion(question: InputRequest): InputRequest {
  if (question.params?.elicitationId === undefined) return question;
  const { elicitationId: _, ...params } = question.params;
  return { ...question, params };
}

/** `id` becomes the `elicitationId` of a URL question that has none. */
export function legacyQuestion({ method, params }: InputRequest, traits: Traits, id: string): LegacyQuestion {
  if (params?.mode === 'url') return { params: { elicitationId: id, ...params }, restore: unchanged };
  if (!params || traits.elicitation === 'rich') return { params, restore: unchanged };
  if (method === 'elicitation/create') return basicForm(params);
  if (!Array.isArray(params.messages)) return { params, restore: unchanged };
  // Before 2025-11-25 a sampling message holds one block.
  const messages = params.messages
    .map(asObject)
    .flatMap((message) => [message.content].flat().map((content) => ({ ...message, content })));
  return {
    params: { ...params, messages: messages.map((message) => downgradeMessage(message, traits)) },
    restore: unchanged,
  };
}

/** Titled choices become `enum` with `enumNames`; a multiple choice becomes one yes-or-no field for each option. */
function basicForm({ mode: _, ...params }: JsonObject): LegacyQuestion {
  const schema = asObject(params.requestedSchema);
  const fields = Object.entries(asObject(schema.properties)).map(([name, field]) => ({ name, field: asObject(field) }));
  const multiple = fields.filter(({ field }) => field.type === 'array');
  const properties = fields.flatMap(({ name, field }): [string, Json][] => {
    if (field.type !== 'array') return [[name, singleChoice(field)]];
    return optionsOf(asObject(field.items)).map(({ value, title }) => [
      `${name}:${value}`,
      {
        type: 'boolean',
        title: `${asString(field.title) ?? name}: ${title}`,
        description: field.description,
        default: asArray(field.default).includes(value),
      },
    ]);
  });
  const required =
    schema.required && asArray(schema.required).filter((name) => !multiple.some((each) => each.name === name));

  const restore = (answer: JsonObject): JsonObject => {
    if (!isObject(answer.content) || multiple.length === 0) return answer;
    const content = new Map(Object.entries(answer.content));
    for (const { name, field } of multiple) {
      const values = optionsOf(asObject(field.items)).map(({ value }) => value);
      const chosen = values.filter((value) => content.get(`${name}:${value}`) === true);
      const answered = values.filter((value) => content.delete(`${name}:${value}`)).length > 0;
      if (answered || asArray(schema.required).includes(name)) content.set(name, chosen);
    }
    return { ...answer, content: Object.fromEntries(content) };
  };
  return {
    params: { ...params, requestedSchema: { ...schema, properties: Object.fromEntries(properties), required } },
    restore,
  };
}

function singleChoice(field: JsonObject): JsonObject {
  const { oneOf, ...rest } = field;
  if (!Array.isArray(oneOf)) return field;
  const options = optionsOf(field);
  return { ...rest, enum: options.map(({ value }) => value), enumNames: options.map(({ title }) => title) };
}

function optionsOf(schema: JsonObject): Option[] {
  const titled = schema.oneOf ?? schema.anyOf;
  const options = titled
    ? asArray(titled).map(asObject)
    : asArray(schema.enum).map((value) => asObject({ const: value }));
  return options.flatMap(({ const: value, title }) =>
    typeof value === 'string' ? [{ value, title: asString(title) ?? value }] : [],
  );
}
