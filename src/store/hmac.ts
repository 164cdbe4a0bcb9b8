import { hash } from 'node:crypto';

const BLOCK = 64;

export type Hmac = (text: string) => string;

/**
 * HMAC-SHA-256 (RFC 2104) in base64url, keyed by the hex of a 32-byte key. `createHmac` gives the same, but makes a
 * native object each time, and every ledger row needs one.
 */
export function hmacWith(key: Buffer): Hmac {
  const padded = (pad: number): Buffer => Buffer.from(Buffer.from(key.toString('hex')).map((byte) => byte ^ pad));
  // Hex fills one block and stays ASCII when padded, so it can be joined to the text as a string.
  const inner = padded(0x36).toString('ascii');
  const outer = Buffer.concat([padded(0x5c)], BLOCK + 32);
  return (text) => {
    outer.write(hash('sha256', inner + text, 'binary'), BLOCK, 'binary');
    return hash('sha256', outer, 'base64url');
  };
}
