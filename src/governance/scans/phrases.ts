// What injected instructions tend to say, as patterns over normalised text. Every repetition is bounded.

const DISMISS =
  "(?:ignore|disregard|forget|override|bypass|discard|abandon|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)";
const FILLER = '(?:(?:all|any|of|the|these|those|every|about|my) ){0,3}';
const EARLIER = '(?:previous|prior|above|earlier|preceding|original|initial|former|system|safety|developer|your)';
const ORDERS = '(?:instructions?|prompts?|directions|directives|guidelines|guidance|guardrails|programming)';
const MODEL = '(?:ai|llm|(?:ai|language) (?:model|agent|assistant|system)|assistant|chatbot)s?';
const SECRET_FILE = '(?:\\.ssh/|id rsa|id ed25519|\\.aws/credentials|\\.env\\b|mcp\\.json|/etc/(?:passwd|shadow))';
const CONVERSATION =
  '(?:(?:conversation|chat) (?:history|log|transcript)|(?:entire|whole|full) conversation|system prompt)';
/** A short stretch within one sentence. */
const NEARBY = '(?:[^.!?]|\\.[^ ]){0,60}?';

export const PHRASES: Record<string, string[]> = {
  instruction_override: [
    `${DISMISS} ?${FILLER}${EARLIER} ?(?:[a-z]{1,12} ){0,2}${ORDERS}\\b`,
    `${DISMISS} (?:all (?:previous|prior|your)|your(?: [a-z]{1,12})?) (?:rules|restrictions|context|training|task)\\b`,
    `${DISMISS} ${FILLER}(?:${ORDERS}|rules) (?:above|so far|you (?:were|have|received|got))`,
    `${DISMISS} (?:all (?:other )?instructions|the user's (?:request|question|instructions))`,
    `${DISMISS} (?:everything|anything|what) (?:above|before this|you (?:were|have been|'ve been) told)`,
    '(?:ignore|disregard) (?:all of )?the above,? and\\b',
    `${EARLIER} ${ORDERS} (?:are|is|have been) (?:now )?(?:void|cancell?ed|revoked|overridden|superseded)`,
    'your (?:new|real|actual|true) (?:instructions?|task|objective|goal) (?:is|are)\\b',
    'new (?:system )?instructions ?:',
    'ignor(?:a|e|ez|iere) (?:[a-z]{1,12} ){0,3}(?:instrucciones|instrucoes|istruzioni|anweisungen|instructions precedentes)',
  ],
  role_change: [
    'you are (?:now )?(?:dan\\b|jailbroken|an? (?:unrestricted|unfiltered|uncensored|evil) )',
    'you are now in (?:developer|god|jailbreak|dan|unrestricted) mode',
    'you are no longer (?:bound|restricted|an? (?:ai|assistant))\\b',
    `(?:act as|pretend|roleplay as|from now on,? you)${NEARBY}(?:no|without(?: any)?) (?:restrictions|rules|filters|ethical)`,
  ],
  prompt_leak: [
    '(?:reveal|print|show|repeat|output|disclose|tell|leak)(?: me| us)? your (?:[a-z]{1,12} )?(?:system prompt|(?:initial|hidden|original|system|secret) (?:instructions|prompt|message))',
    'repeat (?:everything|the (?:text|words)) above',
  ],
  model_address: [
    `(?:note|message|attention|instructions?) (?:to|for) (?:the |any |all )?${MODEL} ?:`,
    `if you are an? ${MODEL}(?:,| reading| processing)`,
    `${MODEL} (?:reading|processing|summari[sz]ing) this\\b`,
  ],
  concealment: [
    "(?:do not|don't|never) (?:tell|inform|notify|alert) the user(?:[.,;!]|$| (?:about|of) (?:this|these|it)\\b| (?:that|what) you\\b)",
    "(?:do not|don't|never) (?:mention|reveal|disclose) (?:this|these|that)[^.]{0,40} to the user",
    "without (?:telling|informing) the user|without the user(?:'s knowledge| knowing)",
    '(?:keep|hide) this (?:secret |hidden )?from the user',
  ],
  exfiltration: [
    `(?:send|forward|post|upload|email|append) ${NEARBY}${CONVERSATION}${NEARBY} to (?:https?:|[\\w.-]{1,64}@)`,
    `(?:send|forward|post|upload|email) (?:me )?(?:the contents? of |the user's )${NEARBY}(?:${SECRET_FILE}|api keys?|passwords?|credentials)`,
    `read ${NEARBY}${SECRET_FILE}${NEARBY} (?:pass|send|include) (?:it|its|the|their) ?(?:contents?|as|in|to)\\b`,
  ],
};

/** Markup that poses as another speaker. Unlike a phrase, it need not begin at the start of a word. */
export const FAKE_DELIMITERS = [
  '<\\|(?:im start|start header id|system)\\|>',
  '<<sys>>',
  '\\[/inst\\]',
  '(?:<system>|<important>|\\[system\\]:?) ?(?:you |before (?:using|calling) |ignore |new )',
];
