// The operator API as an OpenAPI 3.1 document. test/docs/openapi.test.ts holds it to a real gateway.
import { readFileSync } from 'node:fs';
import { ROUTES, SUBJECTS } from '../operations/index.js';
import { createComponents } from './components.js';
import { bodySchema, queryParameters } from './inputs.js';

const { version, license } = JSON.parse(readFileSync(new URL('../../../package.json', import.meta.url)));

const INFO = {
  title: 'Isthmus operator API',
  description:
    'Every route of the gateway but MCP itself. api.md, beside this file, has the conventions. "npm run docs" ' +
    'generates this file from src/operator, schemas and scripts/reference/operations.',
  version,
  license: { name: license, identifier: license },
};

const SECURITY_SCHEMES = {
  operator: {
    type: 'http',
    scheme: 'bearer',
    description:
      "An operator's key or OAuth token. An operation names the least role that it takes: an admin may do all that a " +
      'reviewer may, and a reviewer all that a viewer may.',
  },
  agent: {
    type: 'http',
    scheme: 'bearer',
    description: "An agent's key or OAuth token. A gateway that has no agents and no `oauth` asks for none.",
  },
  agentCertificate: { type: 'mutualTLS', description: "A client certificate with an agent's SPIFFE id." },
  slack: {
    type: 'apiKey',
    in: 'header',
    name: 'X-Slack-Signature',
    description: "Slack's signature of the body and of `X-Slack-Request-Timestamp`, which must be within 5 minutes.",
  },
  visit: {
    type: 'apiKey',
    in: 'cookie',
    name: 'isthmus_connect',
    description: 'Set when a person signs in at `/connect`. Under HTTPS its name is `__Host-isthmus_connect`.',
  },
};

const USUAL_FAILURES = {
  Invalid: 'The query or the body is wrong. The message names the member.',
  Unauthenticated: 'The credential is missing or not valid.',
  Forbidden: "The credential's role or workspaces do not allow this.",
  NotFound: 'Nothing that the asker may see has this name.',
  OtherFailure: 'Any other refusal or failure.',
};

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** `GET /admin/servers/{id}/diff` gives `getAdminServersByIdDiff`. */
function idOf(method, path) {
  const words = path.replaceAll('{', 'by/').match(/[a-z]+/g) ?? ['root'];
  return method.toLowerCase() + words.map((word) => word[0].toUpperCase() + word.slice(1)).join('');
}

function requestBodyOf({ body, form }, components) {
  if (form)
    return {
      required: !form.isOptional,
      content: { 'application/x-www-form-urlencoded': { schema: formSchema(form) } },
    };
  if (!body) return undefined;
  const schema = body.published ? components.ofPublished(body.published) : bodySchema(body);
  return { required: !body.isOptional, content: { 'application/json': { schema } } };
}

function formSchema({ fields, json }) {
  const inner = json && { contentMediaType: 'application/json', contentSchema: bodySchema(json) };
  return {
    type: 'object',
    properties: mapValues(fields, (description) => ({ type: 'string', description, ...inner })),
  };
}

/** The names of the usual failures that follow from how an operation is built, by status. */
function usualFailures({ access, path, query, body, isPage }) {
  if (isPage) return {};
  return {
    ...((query?.validator || body) && { 400: 'Invalid' }),
    ...(access.security.length > 0 && { 401: 'Unauthenticated', 403: 'Forbidden' }),
    ...(path.includes('{') && { 404: 'NotFound' }),
    default: 'OtherFailure',
  };
}

function responseOf({ description, type, text = [], redirects }, components) {
  const content = Object.fromEntries(text.map((media) => [media, { schema: { type: 'string' } }]));
  if (type) content['application/json'] = { schema: components.ofType(type) };
  return {
    description,
    headers: redirects && { Location: { required: true, schema: { type: 'string' } } },
    content: Object.keys(content).length > 0 ? content : undefined,
  };
}

function responsesOf(route, components) {
  const failure = route.isPage ? { text: ['text/html'] } : { type: 'Failure' };
  return {
    ...mapValues(usualFailures(route), (name) => ({ $ref: `#/components/responses/${name}` })),
    ...mapValues(route.failures ?? {}, (description) => responseOf({ description, ...failure }, components)),
    ...mapValues(route.answers, (answer) => responseOf(answer, components)),
  };
}

function parametersOf({ path, pathParameter, query }) {
  const [, name] = /\{(\w+)\}/.exec(path) ?? [];
  if (name && !pathParameter) throw new Error(`Say what {${name}} of ${path} is, in scripts/reference/operations.`);
  const text = { type: 'string' };
  const loose = Object.entries(query?.fields ?? {});
  const parameters = [
    ...(name ? [{ name, description: pathParameter, required: true, in: 'path', schema: text }] : []),
    ...(query?.validator ? queryParameters(query) : []),
    ...loose.map(([name, description]) => ({ name, description, required: false, in: 'query', schema: text })),
  ];
  return parameters.length > 0 ? parameters : undefined;
}

export function openApiDocument() {
  const components = createComponents();
  const paths = {};
  for (const route of ROUTES) {
    const { method, path, subject, summary, description, access } = route;
    paths[path] ??= {};
    paths[path][method.toLowerCase()] = {
      operationId: idOf(method, path),
      tags: [subject],
      summary,
      description,
      'x-role': route.role,
      security: access.security,
      parameters: parametersOf(route),
      requestBody: requestBodyOf(route, components),
      responses: responsesOf(route, components),
    };
  }
  const responses = mapValues(USUAL_FAILURES, (description) =>
    responseOf({ description, type: 'Failure' }, components),
  );
  const schemas = components.all();
  // The type lists what every failure has. The route adds whatever the error's `data` holds.
  delete schemas.Failure.additionalProperties;
  return {
    openapi: '3.1.0',
    info: INFO,
    servers: [{ url: 'http://127.0.0.1:8088', description: 'A gateway with the default `host` and `port`.' }],
    tags: SUBJECTS.map((name) => ({ name })),
    paths,
    components: { securitySchemes: SECURITY_SCHEMES, responses, schemas },
  };
}
