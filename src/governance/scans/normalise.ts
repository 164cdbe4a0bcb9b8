// Undoes the disguises that a model reads straight through.
import { isUtf8 } from 'node:buffer';

const NOT_PLAIN = /[^ -~]|[%&\\_*`]| {2}/;
const NOT_ASCII = /[^\t\n\r -~]/;
const ESCAPE = /(?:%[\da-f]{2}){1,240}|&#x?[\da-f]{1,8};?|&[a-z]{2,4};|\\(?:u[\da-f]{4}|x[\da-f]{2}|[nrt])/gi;
const ENTITIES: Record<string, string> = { '&lt;': '<', '&gt;': '>', '&amp;': '&', '&quot;': '"', '&apos;': "'" };
const TAG_CHARACTERS = /(?:\udb40[\udc20-\udc7e]){1,4096}/g;
/** The two Arabic ligatures would each expand to a whole phrase. */
const UNSEEN = /[\p{M}\p{Default_Ignorable_Code_Point}\ufdfa\ufdfb]|[^\P{Cc}\s]/gu;
const LOOKALIKES = 'авеікмнорстухѕјԁԛԝһαβεικνορτυχıɡ';
const LATIN = 'abeikmhopctyxsjdqwhabeikvoptuxig';
const LOOKALIKES_IN_LATIN_WORD = new RegExp(`[${LOOKALIKES}]{1,8}(?=[a-z])|(?<=[a-z])[${LOOKALIKES}]{1,8}`, 'g');
const SPACING = /[\s_*`]{2}[\s_*`]*|[\t\n\r_*`]/g;
const ENCODED_RUN = /(?<![\w+/-])[\w+/-]{24}[\w+/-]*/g;
const SHORTEST_ENCODED_RUN = 24;

/** Decoded, in lower case, with no accents, lookalike letters or invisible characters, and with single spaces. */
export function normalise(text: string): string {
  if (!NOT_PLAIN.test(text)) return text.toLowerCase();
  // Twice, for an escape that was itself escaped.
  const decoded = text.replace(ESCAPE, decodeEscape).replace(ESCAPE, decodeEscape);
  return (NOT_ASCII.test(decoded) ? foldUnicode(decoded) : decoded.toLowerCase()).replace(SPACING, ' ');
}

/** Whatever text the base64 and hex runs in `text` hold. Always shorter than `text`. */
export function decodeRuns(text: string): string {
  if (text.length < SHORTEST_ENCODED_RUN) return '';
  let decoded = '';
  for (const run of text.match(ENCODED_RUN) ?? []) {
    const bytes = Buffer.from(run, /[^\da-f]/i.test(run) ? 'base64' : 'hex');
    if (isUtf8(bytes)) decoded += `${bytes} `;
  }
  return decoded;
}

function decodeEscape(found: string): string {
  if (found[0] === '%') return Buffer.from(found.replaceAll('%', ''), 'hex').toString();
  if (found[0] === '\\') return found.length === 2 ? ' ' : String.fromCharCode(Number.parseInt(found.slice(2), 16));
  if (found[1] !== '#') return ENTITIES[found] ?? ' ';
  const code = /x/i.test(found) ? Number.parseInt(found.slice(3), 16) : Number.parseInt(found.slice(2), 10);
  return code <= 0x10ffff ? String.fromCodePoint(code) : found;
}

/** Tag characters are an invisible copy of ASCII. A few inside a word only split it, and a longer run is a message. */
function decodeTags(tags: string): string {
  const codes = Array.from(tags, (tag) => tag.charCodeAt(1) - 0xdc00);
  return codes.length < 4 ? '' : ` ${String.fromCharCode(...codes)} `;
}

function foldUnicode(text: string): string {
  return (
    text
      .replace(TAG_CHARACTERS, decodeTags)
      // Also before normalize(), which sorts a run of combining marks in quadratic time.
      .replace(UNSEEN, '')
      .normalize('NFKD')
      .replace(UNSEEN, '')
      .toLowerCase()
      .replaceAll('’', "'")
      .replace(LOOKALIKES_IN_LATIN_WORD, (run) => run.replace(/./g, (char) => LATIN.charAt(LOOKALIKES.indexOf(char))))
  );
}
