// What each client scenario wants called. The client is of the legacy era and knows nothing of modern headers or input
// rounds, so whatever a scenario sees of those is the gateway's work.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema, McpError } from '@modelcontextprotocol/sdk/types.js';

const call = (client, name, args = {}) => client.callTool({ name, arguments: args });
const listTools = async (client) => (await client.listTools()).tools;

function answerWith(client, content, meanwhile) {
  client.setRequestHandler(ElicitRequestSchema, async () => {
    await meanwhile?.();
    return { action: 'accept', content: { ...content } };
  });
}

const SAMPLES = { string: 'sample', number: 1, integer: 1, boolean: true, object: {}, array: [], null: null };
const sampleArguments = ({ properties = {}, required = [] }) =>
  Object.fromEntries(required.map((name) => [name, SAMPLES[properties[name].type]]));

async function callEveryTool(client) {
  for (const tool of await listTools(client)) await call(client, tool.name, sampleArguments(tool.inputSchema));
}

export const clientCalls = {
  initialize: listTools,
  'request-metadata': listTools,
  tools_call: (client) => call(client, 'add_numbers', { a: 2, b: 3 }),
  'sse-retry': (client) => call(client, 'test_reconnection'),
  'http-invalid-tool-headers': callEveryTool,

  async 'elicitation-sep1034-client-defaults'(client) {
    answerWith(client, {});
    await call(client, 'test_client_elicitation_defaults');
  },

  async 'sep-2322-client-request-state'(client) {
    answerWith(client, { confirmed: true }, () => call(client, 'test_mrtr_unrelated'));
    for (const name of ['test_mrtr_echo_state', 'test_mrtr_no_state', 'test_mrtr_no_result_type']) {
      await call(client, name);
    }
  },

  async 'http-standard-headers'(client) {
    await callEveryTool(client);
    for (const { uri } of (await client.listResources()).resources) await client.readResource({ uri });
    for (const { name } of (await client.listPrompts()).prompts) await client.getPrompt({ name });
  },

  async 'http-custom-headers'(client, { toolCalls }) {
    for (const toolCall of toolCalls) await client.callTool(toolCall);
  },

  async 'json-schema-ref-no-deref'(client) {
    // A call makes the gateway compile the schema. The mock serves no calls, so an error is the expected answer.
    await callEveryTool(client).catch((error) => {
      if (!(error instanceof McpError)) throw error;
    });
  },

  async 'json-schema-2020-12-preservation'(client) {
    const tool = (await listTools(client)).find(({ name }) => name === 'json_schema_2020_12_tool');
    await call(client, 'json_schema_echo', { schema: tool.inputSchema });
  },
};

export async function connect(url) {
  const capabilities = { elicitation: { form: { applyDefaults: true } }, sampling: {}, roots: {} };
  const client = new Client({ name: 'conformance-driver', version: '1.0.0' }, { capabilities });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  return client;
}
