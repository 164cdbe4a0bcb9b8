import { hash } from 'node:crypto';
import { canonicalJson, type Json } from './json.js';

export function digestOfText(text: string): string {
  return `sha256:${hash('sha256', text)}`;
}

/** The same for equal values, whatever their key order or white space. */
export function digestOf(value: Json | undefined): string {
  return digestOfText(canonicalJson(value));
}
