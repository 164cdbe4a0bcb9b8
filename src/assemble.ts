// Builds the gateway's services from the bottom up, and takes them down from the top.

import { ByteBudget } from './capacity/bytes.js';
import { openCatalog } from './catalog/index.js';
import { Links } from './cluster/links.js';
import { Router } from './cluster/router.js';
import type { LiveSettings } from './config/settings.js';
import { endWorkOf } from './gateway/departures.js';
import { ParkedRounds } from './gateway/parked-rounds.js';
import type { Services } from './gateway/services.js';
import { Shadows } from './gateway/shadow/shadows.js';
import { Subscribers } from './gateway/subscribers.js';
import { TaskRecords } from './gateway/task-records.js';
import type { CustomStages } from './governance/custom-stages.js';
import { openIdentity } from './governance/identity/index.js';
import { checkPolicies, openGovernance } from './governance/index.js';
import { LoginLinks } from './governance/logins/links.js';
import { Logins } from './governance/logins/logins.js';
import { rulebookNamed } from './governance/rulebook.js';
import { Usage } from './governance/usage.js';
import { openLedger } from './ledger/index.js';
import { ToolSearch } from './search/index.js';
import { openStore } from './store/index.js';
import { SealedLogins } from './store/logins.js';
import { createTelemetry } from './telemetry/index.js';
import type { Logger } from './telemetry/telemetry.js';
import { createUpstreams } from './upstream/index.js';
import { createCredentials, type LoginStore } from './upstream/oauth/index.js';
import type { UpstreamEvent } from './upstream/upstream.js';
import { type Clock, SYSTEM_CLOCK } from './util/clock.js';

export interface Assembly {
  services: Services;
  links: Links;
  /** Answers every call that waits for its review, and holds no more. */
  endHolds(): void;
  /** Ends every connection and process, which fails the calls that are still on them. */
  stopServers(): Promise<void>;
  close(): Promise<void>;
}

export async function assemble(
  settings: LiveSettings,
  options: {
    log?: Logger;
    clock?: Clock;
    stages?: CustomStages;
    baseUrl(): string;
    servesHttp?(): boolean;
    logins?: LoginStore;
  },
): Promise<Assembly> {
  checkPolicies(settings.current);
  const { clock = SYSTEM_CLOCK } = options;
  const opened: { close(): void | Promise<void> }[] = [];
  const keep = <Part extends (typeof opened)[number]>(part: Part): Part => {
    opened.unshift(part);
    return part;
  };
  const close = async (): Promise<void> => {
    for (const part of opened.splice(0)) await part.close();
  };

  try {
    const telemetry = keep(await createTelemetry(settings, options));
    const { log } = telemetry;
    const store = keep(await openStore(settings.current, log));
    const ledger = keep(await openLedger(store, log));
    const identity = keep(await openIdentity({ settings, clock, store, ledger, log, baseUrl: options.baseUrl }));
    const base = { settings, clock, store, ledger, telemetry };
    const governance = keep(openGovernance(base));
    await governance.services.blocks.refresh();

    const record = ({ event, server, peer, method, reasoning }: UpstreamEvent): void => {
      const row = {
        event,
        agent: peer?.agent ?? 'isthmus',
        workspace: peer?.workspace,
        method,
        reasoning,
        facts: { server },
      };
      ledger
        .append({ ...row, authorized: event !== 'MCP_INPUT_UNATTRIBUTED' })
        .catch((err: unknown) => log.warn({ err, event }, 'An event was not recorded.'));
    };
    const sealedLogins = new SealedLogins(store);
    const credentials = createCredentials({ logins: options.logins ?? sealedLogins, log });
    const { tracer, metrics } = telemetry;
    const upstreams = keep(createUpstreams({ settings, clock, log, tracer, metrics, credentials, record }));
    const catalog = keep(
      await openCatalog({
        settings,
        clock,
        upstreams,
        store,
        ledger,
        telemetry,
        scanProse: (workspace, value) => rulebookNamed(settings.current, workspace).scanner.prose(value),
      }),
    );

    sealedLogins.onAnnounce(({ server, agent }) => catalog.loginChanged(server, agent));

    const budget = new ByteBudget(settings);
    telemetry.metrics.gauge('isthmus_bytes_in_flight', () => [
      { labels: { place: 'memory' }, value: budget.total.held },
      { labels: { place: 'disk' }, value: budget.total.spooled },
    ]);

    const links = new Links(settings.current, store, telemetry, clock);
    const callServices = {
      budget,
      settings,
      clock,
      telemetry,
      store,
      ledger,
      identity,
      ...governance.services,
      customStages: options.stages ?? {},
      catalog,
      router: keep(new Router(upstreams, store, budget, links)),
      toolSearch: keep(new ToolSearch(settings, clock, log)),
      usage: keep(new Usage(store.database, ledger, log)),
    };
    const services: Services = {
      ...callServices,
      logins: new Logins(settings, sealedLogins, ledger),
      loginLinks: new LoginLinks(store, clock, () => (options.servesHttp?.() ? options.baseUrl() : undefined)),
      parkedRounds: new ParkedRounds(callServices.router),
      shadows: keep(new Shadows(callServices)),
      subscribers: new Subscribers(catalog, settings),
      taskRecords: keep(new TaskRecords(base)),
    };
    identity.onChange((departures) => endWorkOf(departures, services));
    // The catalog first, or it would start again the servers that it sees go.
    const stopServers = async (): Promise<void> => {
      await Promise.all([services.shadows.close(), catalog.close()]);
      await upstreams.close();
    };
    return { services, links, endHolds: governance.endHolds, stopServers, close };
  } catch (error) {
    await close();
    throw error;
  }
}
