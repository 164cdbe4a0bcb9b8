// Every run, as data.
//   revision  whose requirement set gives the scenarios
//   era       server mode: the fixture's era, reached through the gateway unless `direct`
//   driver    client mode: the script that the suite starts
//   include   which of the set's scenarios count; all when absent
//   baseline  known misses, as `scenario` or `scenario:check-id`, each with its reason
const LEGACY = '2025-11-25';
const MODERN = '2026-07-28';

const isTasks = (scenario) => scenario.startsWith('tasks-');
const isOAuth = (scenario) => scenario.startsWith('auth/');
/** Optional extensions, unscored by the suite. docs/reference/protocol.md says why each does not apply. */
const NOT_APPLICABLE = ['auth/dpop', 'auth/dpop-nonce', 'auth/enterprise-managed-authorization', 'auth/wif-jwt-bearer'];
const appliesToLogins = (scenario) => isOAuth(scenario) && !NOT_APPLICABLE.includes(scenario);

const skippedBySuite = { 'tasks-status-notifications': 'The suite skips this scenario for every server.' };
const answeredAsJson = {
  'server-sse-polling':
    "The gateway resumes the server's stream itself and answers with JSON, which leaves nothing to check.",
};

export const runs = [
  { name: 'direct-legacy', revision: LEGACY, era: 'legacy', direct: true },
  { name: 'direct-modern', revision: MODERN, era: 'modern', direct: true, baseline: skippedBySuite },

  { name: 'legacy-to-legacy', revision: LEGACY, era: 'legacy', baseline: answeredAsJson },
  { name: 'legacy-to-modern', revision: LEGACY, era: 'modern', baseline: answeredAsJson },
  { name: 'modern-to-modern', revision: MODERN, era: 'modern', include: (scenario) => !isTasks(scenario) },
  {
    name: 'modern-to-legacy',
    revision: MODERN,
    era: 'legacy',
    include: (scenario) => !isTasks(scenario),
    baseline: {
      'input-required-result-basic-elicitation:sep-2322-elicitation-incomplete':
        'It demands the key user_name, and a request on the legacy wire has no key.',
      'input-required-result-ignore-extra-params:sep-2322-ignore-unexpected-params':
        'It answers by key before being asked, and a request on the legacy wire has no key to match.',
    },
  },
  { name: 'tasks', revision: MODERN, era: 'modern', include: isTasks, baseline: skippedBySuite },

  { name: 'client-legacy', revision: LEGACY, driver: 'driver.js', include: (scenario) => !isOAuth(scenario) },
  {
    name: 'client-modern',
    revision: MODERN,
    driver: 'driver.js',
    include: (scenario) => !isOAuth(scenario),
    baseline: {
      'http-custom-headers:sep-2243-client-omit-null':
        'It passes null for a boolean parameter, and the gateway sends no call that breaks the schema of its tool.',
    },
  },

  { name: 'oauth-legacy', revision: LEGACY, driver: 'oauth-driver.js', include: appliesToLogins },
  { name: 'oauth-modern', revision: MODERN, driver: 'oauth-driver.js', include: appliesToLogins },
];
