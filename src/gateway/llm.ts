// Answers a server's sampling request through an OpenAI-compatible chat completions endpoint.
import type { InputSettings } from '../config/settings.js';
import { GatewayError } from '../protocol/errors.js';
import {
  asArray,
  asObject,
  asString,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
  withPlainNumbers,
} from '../protocol/json.js';

type Llm = NonNullable<InputSettings['llm']>;
type Usage = { inputTokens?: number; outputTokens?: number };
type Reply = { status: number; body: JsonObject };

const RESPONSE_BYTES = 4 * 1024 * 1024;
const RESPONSE_NESTING = 64;
const STOP_REASONS = new Map([
  ['stop', 'endTurn'],
  ['length', 'maxTokens'],
  ['content_filter', 'contentFilter'],
]);
const AUDIO_FORMATS = new Map([
  ['audio/wav', 'wav'],
  ['audio/x-wav', 'wav'],
  ['audio/mpeg', 'mp3'],
  ['audio/mp3', 'mp3'],
]);
const ADVICE = new Map([
  [401, 'Check input.llm.apiKey.'],
  [403, 'Check input.llm.apiKey.'],
  [404, 'Check input.llm.url and input.llm.model.'],
  [429, "Try again later, or raise the provider's quota."],
]);

export async function sampleWithLlm(params: JsonObject, llm: Llm): Promise<{ result: JsonObject; usage: Usage }> {
  const chat = toChatRequest(params, llm.model);
  const wanted = Math.floor(toNumber(params.maxTokens) ?? 0);
  const cap = wanted >= 1 ? Math.min(wanted, llm.maxTokens) : llm.maxTokens;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), llm.timeout);
  try {
    // The older name goes first: a server that does not know the newer one may ignore it, and so have no cap.
    let reply = await post({ ...chat, max_tokens: cap }, llm, deadline.signal);
    if (reply.status === 400 && asString(asObject(reply.body.error).message)?.includes('max_completion_tokens')) {
      reply = await post({ ...chat, max_completion_tokens: cap }, llm, deadline.signal);
    }
    if (reply.status !== 200) throw refusal(reply, llm);
    return fromCompletion(reply.body, llm.model);
  } catch (error) {
    if (error instanceof GatewayError) throw error;
    if (deadline.signal.aborted)
      throw failure(`The model did not answer within ${llm.timeout} ms (input.llm.timeout).`);
    const code = asString((error as NodeJS.ErrnoException).code) ?? 'no error code';
    throw failure(`The request to the model failed (${code}). Check input.llm.url and input.llm.apiKey.`);
  } finally {
    clearTimeout(timer);
  }
}

function toChatRequest(params: JsonObject, model: string): JsonObject {
  if (asArray(params.tools).length > 0)
    throw failure('The gateway samples without tools. Set input.sampling to relay.');
  const messages = asArray(params.messages).map(toChatMessage);
  if (messages.length === 0) throw failure('The sampling request has no messages. Send at least one.');
  if (asString(params.systemPrompt)) messages.unshift({ role: 'system', content: params.systemPrompt });
  const stop = asArray(params.stopSequences);
  return { model, messages, temperature: toNumber(params.temperature), stop: stop.length > 0 ? stop : undefined };
}

function toChatMessage(message: Json): JsonObject {
  const { role, content } = asObject(message);
  if (role !== 'user' && role !== 'assistant') throw failure('A sampling message needs the role user or assistant.');
  const parts = (Array.isArray(content) ? content : [content]).map((block) => toChatPart(asObject(block)));
  return { role, content: parts.length === 1 && parts[0]?.type === 'text' ? parts[0].text : parts };
}

function toChatPart({ type, text, data, mimeType }: JsonObject): JsonObject {
  if (type === 'text' && typeof text === 'string') return { type, text };
  if (typeof data === 'string' && typeof mimeType === 'string') {
    if (type === 'image') return { type: 'image_url', image_url: { url: `data:${mimeType};base64,${data}` } };
    const format = AUDIO_FORMATS.get(mimeType);
    if (type === 'audio' && format) return { type: 'input_audio', input_audio: { data, format } };
  }
  throw failure('The gateway samples only text, images, and WAV or MP3 audio. Set input.sampling to relay.');
}

async function post(chat: JsonObject, llm: Llm, signal: AbortSignal): Promise<Reply> {
  const url = new URL(llm.url);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/chat/completions`;
  const { request } = await import('undici');
  const response = await request(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: llm.apiKey ? `Bearer ${llm.apiKey}` : undefined },
    body: stringifyJson(chat),
    signal,
    headersTimeout: 0,
    bodyTimeout: 0,
  });
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response.body) {
    bytes += chunk.length;
    if (bytes > RESPONSE_BYTES) throw failure("The model's answer is over 4 MiB. Lower input.llm.maxTokens.");
    chunks.push(chunk);
  }
  const status = response.statusCode;
  try {
    return { status, body: asObject(parseJson(new TextDecoder().decode(Buffer.concat(chunks)), RESPONSE_NESTING)) };
  } catch {
    return { status, body: {} };
  }
}

function fromCompletion(completion: JsonObject, model: string): { result: JsonObject; usage: Usage } {
  const choice = asObject(asArray(completion.choices)[0]);
  const message = asObject(choice.message);
  const finish = asString(choice.finish_reason);
  // The content is null when the cap or a filter ended the answer before its first word.
  const text = asString(message.content) ?? asString(message.refusal) ?? (message.content === null ? '' : undefined);
  if (text === undefined) throw failure("The endpoint's answer is not a chat completion. Check input.llm.url.");
  const usage = asObject(completion.usage);
  return {
    result: {
      role: 'assistant',
      content: { type: 'text', text },
      model: asString(completion.model) ?? model,
      ...(finish && { stopReason: STOP_REASONS.get(finish) ?? finish }),
    },
    usage: { inputTokens: toNumber(usage.prompt_tokens), outputTokens: toNumber(usage.completion_tokens) },
  };
}

/** Leaves out the provider's own message, which may quote part of the key. */
function refusal({ status, body }: Reply, llm: Llm): GatewayError {
  const { code, type, param } = asObject(body.error);
  const labels = [code ?? type, param].filter(
    (label) => typeof label === 'string' && /^[a-z_]{1,48}$/.test(label) && !(llm.apiKey && label.includes(llm.apiKey)),
  );
  const advice = ADVICE.get(status) ?? (status >= 500 ? 'Try again later.' : 'Check the request and input.llm.');
  return failure(`The model's endpoint answered ${[`HTTP ${status}`, ...labels].join(', ')}. ${advice}`);
}

function toNumber(value: Json | undefined): number | undefined {
  const plain = withPlainNumbers(value ?? null);
  return typeof plain === 'number' && Number.isFinite(plain) ? plain : undefined;
}

function failure(message: string): GatewayError {
  return new GatewayError('sampling_failed', message);
}
