// The least HTTP/1.1 that reads the contestants' replies: bodies with a length, and chunked ones.

/** Takes bytes as Latin-1 text, in any pieces. */
export class ReplyReader {
  /** The reply so far: `status`, `head` and `body`. */
  reply;
  #unread = '';
  /** Bytes of the body or chunk that have yet to come. */
  #owed = 0;
  #chunked = false;

  /** True once `reply` is complete. */
  push(text) {
    this.#unread += text;
    if (!this.reply && !this.#readHead()) return false;
    do {
      this.reply.body += this.#unread.slice(0, this.#owed);
      this.#owed -= this.#skip(this.#owed);
      if (this.#owed > 0) return false;
      if (!this.#chunked) return true;
    } while (this.#readChunkSize());
    return false;
  }

  take() {
    const { reply } = this;
    this.reply = undefined;
    return reply;
  }

  #readHead() {
    const end = this.#unread.indexOf('\r\n\r\n');
    if (end < 0) return false;
    const head = this.#unread.slice(0, end);
    this.reply = { status: Number(head.slice(9, 12)), head, body: '' };
    this.#chunked = /\ntransfer-encoding: chunked/i.test(head);
    this.#owed = this.#chunked ? 0 : Number(/\ncontent-length: (\d+)/i.exec(head)?.[1] ?? 0);
    // One line break stays, so that the first chunk's size follows one as the others do.
    this.#skip(this.#chunked ? end + 2 : end + 4);
    return true;
  }

  #readChunkSize() {
    const end = this.#unread.indexOf('\r\n', 2);
    if (end < 0) return false;
    const size = Number.parseInt(this.#unread.slice(2, end), 16);
    if (Number.isNaN(size)) throw new Error('A reply has a malformed chunk.');
    const next = size === 0 ? end + 4 : end + 2;
    if (this.#unread.length < next) return false;
    this.#skip(next);
    this.#owed = size;
    this.#chunked = size > 0;
    return true;
  }

  #skip(length) {
    const skipped = Math.min(length, this.#unread.length);
    this.#unread = this.#unread.slice(skipped);
    return skipped;
  }
}
