// Keeps track of who may call, as the file, the store and the time change that.
import type { LiveSettings } from '../../config/settings.js';
import type { Ledger } from '../../ledger/ledger.js';
import { GatewayError } from '../../protocol/errors.js';
import type { Store } from '../../store/store.js';
import type { Logger } from '../../telemetry/telemetry.js';
import type { Clock } from '../../util/clock.js';
import { startPeriodicTask } from '../../util/periodic.js';
import { bearerOf, Callers } from './callers.js';
import { Directory, hashKey } from './directory.js';
import type { Agent, Departure, Identity, Proof } from './identity.js';
import { KnownKeys } from './known-keys.js';
import { ensureOperatorToken } from './operator-token.js';
import { People } from './people.js';
import { endpointOf } from './proof.js';
import { KEY_PREFIX, StoredAgents } from './stored-agents.js';
import { challenge, Tokens } from './tokens.js';

export { discoverIssuer } from './issuer.js';
export { OAUTH_ID_PREFIX } from './tokens.js';

export interface IdentityServices {
  settings: LiveSettings;
  clock: Clock;
  store: Store;
  ledger: Ledger;
  log: Logger;
  /** `publicUrl`, or else where the gateway listens. */
  baseUrl(): string;
}

export async function openIdentity(services: IdentityServices): Promise<Identity> {
  const { settings, clock, store, log } = services;
  const listeners: ((departures: Departure[]) => Promise<void>)[] = [];
  const people = new People(store.database, log);
  const knownKeys = new KnownKeys(services);
  const stored = new StoredAgents(services, knownKeys);
  await Promise.all([knownKeys.load(), stored.refresh()]);

  let settled: Promise<unknown> = Promise.resolve();
  let cancelExpiry: (() => void) | undefined;
  let callers = build();

  function build(previous?: Callers): Callers {
    const directory = new Directory(settings.current, stored.current, clock.now());
    // Verified tokens, the issuer's keys and the operator token outlast a change in the store.
    const { tokens, operatorToken } =
      previous?.directory.settings === settings.current ? previous : fromFile(directory);
    knownKeys.note(directory.holders);
    awaitExpiry(directory);
    return new Callers(directory, tokens, knownKeys, operatorToken);
  }

  function fromFile({ settings: { oauth, workspaces, dataDir }, operatorsByKeyHash }: Directory) {
    return {
      tokens: oauth && new Tokens(oauth, workspaces, people, () => services.baseUrl().replace(/\/$/, '')),
      operatorToken: operatorsByKeyHash.size === 0 ? hashKey(ensureOperatorToken(dataDir, store, log)) : undefined,
    };
  }

  /** A timer fires early if the wait is longer than it can hold, so it is set again until the time has come. */
  function awaitExpiry({ validUntil }: Directory): void {
    cancelExpiry?.();
    if (Number.isFinite(validUntil))
      cancelExpiry = clock.after(validUntil - clock.now(), () => awaitExpiry(current().directory));
  }

  /** Checked at each use, so that no listener to a reload can run before this one and see the old callers. */
  function current(): Callers {
    const { directory } = callers;
    const hasExpired = Number.isFinite(directory.validUntil) && directory.validUntil <= clock.now();
    if (directory.settings === settings.current && directory.stored === stored.current && !hasExpired) return callers;
    callers = build(callers);
    const departures = callers.directory.departuresSince(directory);
    settled = Promise.all([settled, ...listeners.map((listener) => listener(departures))]).then(() => {});
    return callers;
  }

  /** A key that another process has just made works at once, before the word of it has come. */
  function agent(proof: Proof): Agent | Promise<Agent> {
    const key = bearerOf(proof);
    const keyHash = key?.startsWith(KEY_PREFIX) ? hashKey(key) : undefined;
    if (keyHash === undefined) return current().agent(proof);
    const known = current().directory.agent('key', keyHash);
    if (known || knownKeys.holderOf(keyHash)) return known ?? current().agent(proof);
    return stored.refresh().then(() => current().agent(proof));
  }

  settings.onChange(current);
  stored.onChange(current);
  const stopReading = startPeriodicTask('read the agents', clock, log, () => stored.refresh());

  return {
    stored,
    people,
    agent,
    current: (known) => current().current(known),
    operator: async (proof) => current().operator(proof),
    named: (name) => current().named(name),
    slackOperator: (slackUserId) => current().directory.operatorsBySlackId.get(slackUserId),
    resourceMetadata: (path) => current().tokens?.metadata(endpointOf(path)),
    members: () => current().directory.members,
    isAnonymous: () => current().directory.agent('none') !== undefined,
    onChange: (listener) => void listeners.push(listener),
    settled: async () => void (await settled),
    async close() {
      await stopReading();
      cancelExpiry?.();
      await Promise.all([settled, knownKeys.close()]);
    },
  };
}

/** What a call or a stream hears once `Identity.current` no longer knows its agent. */
export function revoked(): GatewayError {
  const message =
    'This agent or its credential has been removed, has expired, or has moved to another workspace. Ask an operator.';
  return new GatewayError('unauthenticated', message, challenge(['error="invalid_token"']));
}
