import { BlockList, isIPv6 } from 'node:net';
import type { Settings } from './settings.js';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** A URL has an IPv6 address in brackets, which sockets do not take. */
export function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, '');
}

/** Takes a host as typed or as in a URL, with an IPv6 address in brackets. */
export function isLoopback(host: string): boolean {
  const bare = withoutBrackets(host).toLowerCase();
  return bare === 'localhost' || LOOPBACK.check(bare, isIPv6(bare) ? 'ipv6' : 'ipv4');
}

/** Why a URL can be neither a callback nor an entry of their allowlist, if so. */
export function callbackUrlProblem(url: URL): string | undefined {
  const isSecure = url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url.hostname));
  if (!isSecure) return 'must use HTTPS, unless it is on loopback';
  if (url.username || url.password || url.hash) return 'must have no user name, password or fragment';
  // A receiver that decodes these could be led out of the allowed path.
  if (/%(2f|5c|25|00)|%(?![0-9a-f]{2})|(\.|%2e){2}(;|%3b)/i.test(url.pathname)) {
    return 'must have no escaped slash, stray % or hidden .. in its path';
  }
  return undefined;
}

/** Whether anyone on the network could call, without the operator having asked for that. */
export function isOpenToAll(settings: Pick<Settings, 'host' | 'agents' | 'oauth' | 'allowAnonymous'>): boolean {
  return !isLoopback(settings.host) && settings.agents.size === 0 && !settings.oauth && !settings.allowAnonymous;
}
