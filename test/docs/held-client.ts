// A client of the operator API that holds every request and every answer to docs/reference/openapi.json.
import { readFileSync } from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect } from 'vitest';
import { OPERATOR_KEY } from '../support/site.js';

export const DOCUMENT = JSON.parse(readFileSync(new URL('../../docs/reference/openapi.json', import.meta.url), 'utf8'));

/** By names such as `GET /pending/{id}`. */
export const OPERATIONS = new Map(
  Object.entries(DOCUMENT.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => [`${method.toUpperCase()} ${path}`, operation]),
  ),
);

// An unknown keyword is an error, so each schema that compiles is also good JSON Schema.
const ajv = addFormats(new Ajv2020({ strictTypes: false, inlineRefs: false, code: { optimize: false } }));
const linked = (schema) => JSON.parse(JSON.stringify(schema).replaceAll('#/components/schemas/', 'component:'));
for (const [name, schema] of Object.entries(DOCUMENT.components.schemas))
  ajv.addSchema(linked(schema), `component:${name}`);
const validators = new Map();

/** What is wrong with a value, or nothing. */
export function problemOf(schema, value) {
  const key = JSON.stringify(schema);
  if (!validators.has(key)) validators.set(key, ajv.compile(linked(schema)));
  const validate = validators.get(key);
  return validate(value) ? undefined : JSON.stringify(validate.errors);
}

function checkRequest(name, { parameters = [], requestBody }, { query, body, form }) {
  for (const [key, value] of Object.entries(query)) {
    const parameter = parameters.find((each) => each.in === 'query' && each.name === key);
    expect(parameter ? problemOf(parameter.schema, value) : 'not in the document', `${name}?${key}`).toBeUndefined();
  }
  if (body) expect(problemOf(requestBody.content['application/json'].schema, body), name).toBeUndefined();
  for (const field of Object.keys(form ?? {}))
    expect(requestBody.content['application/x-www-form-urlencoded'].schema.properties, name).toHaveProperty(field);
}

/** Gives the answer's value and its schema. The status must be listed as such: `default` does not count. */
function checkAnswer(name, { responses }, { status, headers }, text) {
  const label = `${name} answered ${status} ${text.slice(0, 300)}`;
  const listed = responses[status];
  expect(listed, label).toBeDefined();
  const { content = {}, headers: promised = {} } =
    DOCUMENT.components.responses[listed.$ref?.split('/').at(-1)] ?? listed;
  for (const header of Object.keys(promised)) expect(headers.has(header), label).toBe(true);
  if (text === '' && Object.keys(content).length === 0) return {};
  const type = headers.get('content-type').split(';')[0];
  expect(Object.keys(content), label).toContain(type);
  const [{ schema }, value] = [content[type], type === 'application/json' ? JSON.parse(text) : text];
  expect(problemOf(schema, value), label).toBeUndefined();
  return { schema, value };
}

/** `answers` gathers each `{name, status, schema, value}`. Like a browser, it keeps the latest cookie. */
export function heldClient(base) {
  const answers = [];
  let cookie = '';

  async function send(name, { id, query = {}, body, form, key = OPERATOR_KEY, headers, unchecked } = {}) {
    const operation = OPERATIONS.get(name);
    if (!unchecked) checkRequest(name, operation, { query, body, form });
    const [method, path] = name.replace(/\{\w+\}/, encodeURIComponent(id)).split(' ');
    const search = String(new URLSearchParams(query));
    const response = await fetch(`${base}${path}${search && `?${search}`}`, {
      method,
      redirect: 'manual',
      headers: { ...(key && { authorization: `Bearer ${key}` }), ...(form && { origin: base }), cookie, ...headers },
      body: form ? new URLSearchParams(form) : JSON.stringify(body),
    });
    cookie = response.headers.getSetCookie()[0]?.split(';')[0] ?? cookie;
    const answer = { name, status: response.status, ...checkAnswer(name, operation, response, await response.text()) };
    answers.push(answer);
    return { ...answer, location: response.headers.get('location') };
  }

  /** Resolves to the value of an answer that must not be a refusal. */
  async function ask(name, options) {
    const { status, value, location } = await send(name, options);
    expect(status, `${name} answered ${JSON.stringify(value)}`).toBeLessThan(400);
    return location ?? value;
  }

  return { answers, send, ask };
}
