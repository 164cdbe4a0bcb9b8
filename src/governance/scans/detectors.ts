// The built-in kinds of sensitive text. Every repetition is bounded, or else ends its pattern: that keeps them linear.

export interface Detector {
  kind: string;
  /** With the `d` flag, the sensitive text starts where group 1 does, and not where the match does. */
  pattern: RegExp;
  /** How many characters of the match are the real thing; 0 for none. Absent: all of them. */
  confirm?: (match: string) => number;
}

/** Detectors that run only on text that holds their hint. */
export type DetectorGroup = { hint: RegExp; detectors: Detector[] };

const CARD_ISSUERS =
  /^(?:4(?:\d{12}|\d{15}|\d{18})|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6[0245])\d{14,17})$/;

/** Countries by the length of their IBANs. */
const IBAN_COUNTRIES: Record<number, string> = {
  15: 'NO',
  16: 'BE',
  18: 'DK FI FO GL NL SD',
  19: 'MK SI',
  20: 'AT BA EE KZ LT LU MN XK',
  21: 'CH HR LI LV',
  22: 'BG BH CR DE GB GE IE ME RS VA',
  23: 'AE GI IL IQ OM TL',
  24: 'AD CZ ES MD PK RO SA SE SK TN VG',
  25: 'LY PT ST',
  26: 'IS TR',
  27: 'FR GR IT MC MR SM',
  28: 'AL AZ BY CY DO GT HU LB PL SV',
  29: 'BR EG PS QA UA',
  30: 'JO KW MU',
  31: 'MT SC',
  32: 'LC',
  33: 'RU',
};
const IBAN_SHAPES = new Map(
  Object.entries(IBAN_COUNTRIES).flatMap(([length, countries]) =>
    countries.split(' ').map((country) => [country, new RegExp(`^(?: ?[A-Z0-9]){${length}}\\b`)] as const),
  ),
);

const API_KEYS = [
  /A[KS]IA[A-Z0-9]{16}\b/, // AWS
  /AIza[\w-]{35}/, // Google
  /(?:gh[pousr]|npm|hf)_[A-Za-z0-9]{34,255}/, // GitHub, npm, Hugging Face
  /github_pat_\w{40,255}/,
  /glpat-[\w-]{20,255}/, // GitLab
  /xox[abeprs]-\d[\w-]{10,255}/, // Slack
  /hooks\.slack\.com\/services\/T[\w/]{20,255}/,
  /(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,255}/, // Stripe
  /sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{20,255}|[A-Za-z0-9]{32,255})/, // OpenAI, Anthropic and their like
  /SG\.[\w-]{22}\.[\w-]{43}/, // SendGrid
];

const PHONE_NUMBERS = [
  /\+[1-9](?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){6,14}/,
  /(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])[2-9]\d\d[ .-]\d{4}/,
];

export const DETECTOR_GROUPS: DetectorGroup[] = [
  {
    hint: /@/,
    detectors: [
      { kind: 'password', pattern: /:\/\/[^\s:/@"]{0,64}:(?![${<*])([^\s/@"]{1,128})(?=@\w)/dg },
      {
        kind: 'email',
        // Starts at the @ and looks back, which is far quicker than trying every word as a mailbox.
        pattern:
          /@(?<=((?:\b[od]['’])?[\wÀ-ɏ][\wÀ-ɏ.%+-]{0,63})@)(?<!\bgit@|:\/\/[^\s/@]{1,200}@)(?!\d{1,9}\.\d|\dx\.)(?:[a-zÀ-ɏ\d-]{1,63}\.){1,8}[a-z]{2,24}\b/dgi,
      },
    ],
  },
  {
    hint: /\d\d/,
    detectors: [
      {
        kind: 'credit_card',
        pattern: /\b[2-6]\d{3}(?<!\d\.\d{4}|\w-\d{4})(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})\b(?![.-]\d)/g,
        confirm: confirmCard,
      },
      { kind: 'iban', pattern: /\b[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,29}/g, confirm: confirmIban },
      { kind: 'ssn', pattern: /\b(?!000|666)[0-8]\d\d-(?<!-\d{3}-)(?!00)\d\d-(?!0000)\d{4}\b(?!-\w)/g },
      {
        kind: 'ssn',
        pattern: /\b\d{3} ?\d\d ?\d{4}\b(?<=\b(?:ssn|social security(?: number)?)\b\D{1,8}[\d ]{9,11})/gi,
      },
      {
        kind: 'phone_number',
        pattern: new RegExp(`(?=[+(1-9])(?<![\\w+]|\\w[.-])(?:${anyOf(PHONE_NUMBERS)})\\b(?![.-]\\d)`, 'g'),
        confirm: confirmPhoneNumber,
      },
    ],
  },
  {
    hint: /[_.-]|A[KS]IA|AIza|Bearer |AccessKey/,
    detectors: [
      { kind: 'api_key', pattern: new RegExp(`\\b(?:${anyOf(API_KEYS)})`, 'g') },
      { kind: 'api_key', pattern: /secret_?access_?key\W{1,6}([\w/+]{40})/dgi },
      { kind: 'token', pattern: /\beyJ(?<!-eyJ)[\w-]{8,2000}\.eyJ[\w-]{8,16000}\.[\w-]*/g },
      { kind: 'token', pattern: /\bBearer (?=[\w.~+/-]{0,40}\d)([\w.~+/-]{20}[\w.~+/=-]*)/dg },
      {
        kind: 'private_key',
        // The end line is optional, since a key that was cut short is still a secret.
        pattern:
          /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=:,.]|\\\/|-(?!----)){32,16000}(?:-----END [A-Z ]{11,40}-----)?/g,
      },
    ],
  },
];

function anyOf(patterns: RegExp[]): string {
  return patterns.map((pattern) => pattern.source).join('|');
}

function confirmCard(match: string): number {
  const digits = match.replace(/\D/g, '');
  if (!CARD_ISSUERS.test(digits)) return 0;
  let luhn = 0;
  for (let place = 0; place < digits.length; place++) {
    const weighted = Number(digits[digits.length - 1 - place]) * (1 + (place % 2));
    luhn += weighted > 9 ? weighted - 9 : weighted;
  }
  return luhn % 10 === 0 ? match.length : 0;
}

/** The match may run on into the next word; the country says where the IBAN ends. */
function confirmIban(match: string): number {
  const written = IBAN_SHAPES.get(match.slice(0, 2))?.exec(match)?.[0];
  if (!written) return 0;
  const iban = written.replaceAll(' ', '');
  let remainder = 0;
  for (const char of iban.slice(4) + iban.slice(0, 4)) {
    const value = Number.parseInt(char, 36);
    remainder = (remainder * (value > 9 ? 100 : 10) + value) % 97;
  }
  return remainder === 1 ? written.length : 0;
}

/** Tells a number from a signed decimal, or a date on an added line of a diff. */
function confirmPhoneNumber(match: string): number {
  if (/^\+(?:\d+\.\d+$|\d{4}-\d\d-\d\d)/.test(match)) return 0;
  return match.replace(/\D/g, '').length >= 10 ? match.length : 0;
}
