// `isthmus servers logins` and `isthmus servers logout`.
import type { Command } from 'commander';
import type { Logout, ServerLogins } from '../operator/api.js';
import { shellWord } from '../util/shell.js';
import { withApi } from './access/api.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { line, show, table, time } from './print.js';

export type LoginFlags = OperatorFlags & { agent?: string; next?: boolean };

export function commandOnLogins(name: string, description: string): Command {
  return operatorCommand(name)
    .description(description)
    .argument('<id>', "the server's id in mcpServers")
    .option('--next', "work on the server's candidate release");
}

export function loginsCommand(): Command {
  return commandOnLogins('logins', 'show who is logged in to a server')
    .addHelpText('after', examples('servers logins mail'))
    .action(list);
}

export function logoutCommand(): Command {
  return commandOnLogins('logout', 'remove a login to a server')
    .option('--agent <name>', 'the agent whose login it is, if the server has oauth.login: agent')
    .addHelpText('after', examples('servers logout crm', 'servers logout mail --agent ci'))
    .action(logOut);
}

export function loginsPath(id: string, action: 'logins' | 'login' | 'logout'): string {
  return `/admin/servers/${encodeURIComponent(id)}/${action}`;
}

async function list(id: string, flags: LoginFlags): Promise<void> {
  const logins = await withApi(flags, { servers: [id] }, (api) =>
    api.get<ServerLogins>(loginsPath(id, 'logins'), { next: flags.next }),
  );
  show(flags, logins, () => {
    if (logins.length === 0)
      return line(`Nobody is logged in to ${id}. Start with: isthmus servers login ${shellWord(id)}`);
    table(
      ['AGENT', 'NAME', 'WORKSPACE', 'SINCE', 'ENDS', 'SCOPE', 'ISSUER'],
      logins.map(({ agent, name, workspace, since, endsAt, scope, issuer }) => [
        agent ?? '(shared)',
        name,
        workspace,
        since && time(since),
        endsAt && time(endsAt),
        scope,
        issuer,
      ]),
    );
  });
}

async function logOut(id: string, flags: LoginFlags): Promise<void> {
  const { agent, next } = flags;
  const answer = await withApi(flags, { servers: [id] }, (api) =>
    api.post<Logout>(loginsPath(id, 'logout'), { agent, next }),
  );
  const login = `login to ${id}${agent === undefined ? '' : ` for ${agent}`}`;
  show(flags, answer, ({ hadLogin }) => line(hadLogin ? `The ${login} is removed.` : `There was no ${login}.`));
}
