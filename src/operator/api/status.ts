// What a gateway says of itself, and how it refuses.
import type { Role } from '../../config/roles.js';
import type { ErrorCode } from '../../protocol/errors.js';
import type { BlockView } from './blocks.js';

/** A refusal or a failure. Some codes add members of their own. */
export type Failure = { error: ErrorCode; message: string; correlation_id: string };

export type Health = { status: 'ok' };

/**
 * `accepting` is false during shutdown, `store` while the database cannot be written, and `servers` until every server
 * has been tried once.
 */
export type Readiness = {
  status: 'ready' | 'not_ready';
  checks: { accepting: boolean; store: boolean; servers: boolean };
};

/** `oauth` says whether operators can sign in through the issuer. */
export type SignInOptions = { oauth: boolean; issuer: string | null };

/** `workspaces` is null for an operator over all of them. */
export type Whoami = { operator: string; role: Role; workspaces: string[] | null };

/** What the console shows on every page. */
export type Status = {
  blocks: BlockView[];
  /** One for each running gateway whose old settings are still in force. A limited operator gets no `problem`. */
  rejectedEdits: { replica: string; since: string; problem: string | null }[];
};
