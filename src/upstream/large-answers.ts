// A large answer, from its bytes to a message whose result's large members are still bytes.
import type { ByteHold } from '../capacity/bytes.js';
import { SpooledAnswer } from '../capacity/spool.js';
import { decodeJson, expandJson, type Json, NestingError } from '../protocol/json.js';
import { type Message, readMessage } from '../protocol/messages.js';
import { outline } from '../protocol/outline.js';
import { Job } from '../workers/job.js';
import { fitsInHeap } from '../workers/shrink.js';
import { cancelled, failure, malformed, tooLarge } from './failures.js';

type Terms = { server: string; nesting: number };

/** @worker imports this by its name. */
export const outlineAnswer = new Job({
  module: import.meta.url,
  name: 'outlineAnswer',
  run(bytes: Buffer, { server, nesting }: Terms): Json {
    try {
      const { pieces, values } = outline(bytes, nesting);
      if (fitsInHeap(bytes.length, values)) return decodeJson(pieces);
    } catch (error) {
      throw error instanceof NestingError
        ? tooLarge(server, 'nesting', nesting)
        : malformed(server, 'text that is not JSON');
    }
    throw failure(
      'result_too_large',
      server,
      "sent an answer that is too large for the gateway's heap. Raise --max-old-space-size.",
    );
  },
});

export interface LargeAnswer {
  /** Present while the answer is being written to disk. The pipe waits for the disk, but never for an agent. */
  spooling?: Promise<void>;
  message: Promise<Message>;
}

/** An answer on a stream of its own has waited for room already. One from a pipe has not. */
export function readLargeAnswer(bytes: Buffer, hold: ByteHold, hasWaited: boolean, terms: Terms): LargeAnswer {
  if (hasWaited || hold.hasRoom) {
    hold.setAnswer(bytes.length);
    return { message: read(bytes, hold, terms) };
  }
  const written = hold.setSpooled(bytes.length) ? SpooledAnswer.write(hold.spoolFolder, bytes) : Promise.reject();
  const noRoom = (): never => {
    const what = 'answered, but too many answers wait for this agent already (limits.bytesPerAgent). The call ran.';
    throw failure('result_too_large', terms.server, what);
  };
  return {
    spooling: written.then(ignore, ignore),
    message: written.then((spooled) => readSpooled(spooled, hold, terms), noRoom),
  };
}

async function readSpooled(spooled: SpooledAnswer, hold: ByteHold, terms: Terms): Promise<Message> {
  try {
    if (!(await hold.unspool())) throw cancelled('The call ended while its answer waited.');
    return await read(await spooled.read(), hold, terms);
  } finally {
    await spooled.close();
  }
}

async function read(bytes: Buffer, { agent }: ByteHold, terms: Terms): Promise<Message> {
  let message = readMessage(await outlineAnswer.runOnMessage(agent, bytes, terms));
  // The adapters read questions and new tasks themselves.
  if (message.kind === 'result' && (message.result.resultType ?? 'complete') !== 'complete') {
    message = readMessage(expandJson(message.envelope));
  }
  if (message.kind !== 'invalid') return message;
  throw malformed(terms.server, 'an answer with neither a result object nor a valid error');
}

function ignore(): void {}
