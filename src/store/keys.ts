import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes, timingSafeEqual } from 'node:crypto';
import { type Json, parseJson, stringifyJson } from '../protocol/json.js';
import type { Keys } from './store.js';

const SALT_BYTES = 16;
const TAG_BYTES = 16;
/** Each token has a key of its own, made from its salt, so no number of tokens wears a key out. */
const NONCE = Buffer.alloc(12);
/** 132 bits. */
const MAC_CHARACTERS = 22;

export class Keyring implements Keys {
  private readonly derived = { seal: new Map<string, KeyList>(), mac: new Map<string, KeyList>() };

  constructor(
    private readonly secret: string,
    private readonly previousSecrets: string[],
  ) {}

  seal(purpose: string, value: Json, boundTo: string): string {
    const salt = randomBytes(SALT_BYTES);
    const cipher = createCipheriv('aes-256-gcm', tokenKey(this.keys('seal', purpose)[0], salt), NONCE);
    cipher.setAAD(Buffer.from(boundTo, 'utf16le'));
    const body = cipher.update(stringifyJson(value), 'utf8');
    return Buffer.concat([salt, body, cipher.final(), cipher.getAuthTag()]).toString('base64url');
  }

  open(purpose: string, token: string, boundTo: string): Json | undefined {
    const bytes = Buffer.from(token, 'base64url');
    // The decoder forgives stray characters, which would give a single-use token many spellings.
    if (bytes.length <= SALT_BYTES + TAG_BYTES || bytes.toString('base64url') !== token) return undefined;
    for (const key of this.keys('seal', purpose)) {
      const text = decrypt(key, bytes, boundTo);
      if (text !== undefined) return parseJson(text);
    }
    return undefined;
  }

  mac(purpose: string, text: string): string {
    return macWith(this.keys('mac', purpose)[0], text);
  }

  verifyMac(purpose: string, text: string, mac: string): boolean {
    const given = Buffer.from(mac);
    if (given.length !== MAC_CHARACTERS) return false;
    return this.keys('mac', purpose).some((key) => timingSafeEqual(Buffer.from(macWith(key, text)), given));
  }

  seed(purpose: string): Buffer {
    return derive(this.secret, `seed ${purpose}`);
  }

  private keys(use: 'seal' | 'mac', purpose: string): KeyList {
    let keys = this.derived[use].get(purpose);
    if (!keys) {
      const label = `${use} ${purpose}`;
      keys = [derive(this.secret, label), ...this.previousSecrets.map((secret) => derive(secret, label))];
      this.derived[use].set(purpose, keys);
    }
    return keys;
  }
}

/** The current key comes first. */
type KeyList = [Buffer, ...Buffer[]];

function derive(secret: string, label: string): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, 'isthmus', label, 32));
}

function macWith(key: Buffer, text: string): string {
  return createHmac('sha256', key).update(text).digest('base64url').slice(0, MAC_CHARACTERS);
}

function tokenKey(key: Buffer, salt: Buffer): Buffer {
  return createHmac('sha256', key).update(salt).digest();
}

function decrypt(key: Buffer, bytes: Buffer, boundTo: string): string | undefined {
  const decipher = createDecipheriv('aes-256-gcm', tokenKey(key, bytes.subarray(0, SALT_BYTES)), NONCE);
  decipher.setAAD(Buffer.from(boundTo, 'utf16le')).setAuthTag(bytes.subarray(-TAG_BYTES));
  const body = decipher.update(bytes.subarray(SALT_BYTES, -TAG_BYTES));
  try {
    decipher.final();
  } catch {
    return undefined;
  }
  return body.toString();
}
