import { decodeRuns, normalise } from './normalise.js';
import { FAKE_DELIMITERS, PHRASES } from './phrases.js';

const RULES = [
  ...Object.entries(PHRASES).map(([kind, phrases]) => ({ kind, source: `\\b(?:${phrases.join('|')})` })),
  { kind: 'fake_delimiter', source: FAKE_DELIMITERS.join('|') },
].map(({ kind, source }) => ({ kind, pattern: new RegExp(source, 'g') }));

/** One pass clears a clean text of every rule. */
const ANY_RULE = new RegExp(`\\b(?:${Object.values(PHRASES).flat().join('|')})|${FAKE_DELIMITERS.join('|')}`);

/** More tag characters than a flag emoji has, or more zero-width characters or selectors than any script needs. */
const HIDDEN_TEXT = /(?:\udb40[\udc20-\udc7e\udd00-\uddef]|[\u200b-\u200d\u2060-\u2064]|[\ufe00-\ufe0f]){8,4096}/g;

/** `<<sys>>` */
const SHORTEST_MATCH = 7;
const ENCODING_LAYERS = 2;
const NONE: readonly string[] = [];

/** The kind of each sign of prompt injection in the text. */
export function findInjections(text: string, layers: number = ENCODING_LAYERS): readonly string[] {
  if (text.length < SHORTEST_MATCH) return NONE;
  let kinds = text.match(HIDDEN_TEXT)?.fill('hidden_text') ?? NONE;
  const plain = normalise(text);
  if (ANY_RULE.test(plain)) {
    kinds = kinds.concat(RULES.flatMap(({ kind, pattern }) => plain.match(pattern)?.fill(kind) ?? []));
  }
  const encoded = layers > 0 ? findInjections(decodeRuns(text), layers - 1) : NONE;
  return encoded.length > 0 ? kinds.concat(encoded) : kinds;
}
