// `servers diff` and `servers approve`. An approval names the diff that its operator saw, so `diff` remembers it.
import { hash } from 'node:crypto';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { ApprovedServer, Server, ServerDiff } from '../operator/api.js';
import { shellWord } from '../util/shell.js';
import { type Api, urlOf, withApi } from './access/api.js';
import { dataFolder } from './access/folder.js';
import { confirm } from './confirm.js';
import { CommandError } from './exit.js';
import type { OperatorFlags } from './options.js';
import { heading, line, show, time } from './print.js';
import { printDiff } from './print-diff.js';

/** With `next`, a command is about the server's candidate, which needs an approval even with no changes. */
export type ReleaseFlags = OperatorFlags & { next?: boolean };

export function serverPath(id: string, { next }: ReleaseFlags = {}): string {
  return `/admin/servers/${encodeURIComponent(id)}${next ? '/next' : ''}`;
}

export function diff(id: string, flags: ReleaseFlags & { since?: string }): Promise<void> {
  return withApi(flags, { servers: [id] }, async (api) => {
    const query = flags.since === undefined ? '' : `?${new URLSearchParams({ since: flags.since })}`;
    const found = await api.get<ServerDiff>(`${serverPath(id, flags)}/diff${query}`);
    const server = flags.json ? undefined : await api.get<Server>(serverPath(id));
    show(flags, found, () => {
      printDiff(found);
      printNextStep(id, flags, found, flags.next ? server?.next : server);
    });
    await remember(noteOf(api, id, flags), found);
  });
}

function printNextStep(id: string, { next }: ReleaseFlags, found: ServerDiff, release?: Server['next'] | Server): void {
  const target = `${shellWord(id)}${next ? ' --next' : ''}`;
  const { syncedAt, health, problems = [] } = release ?? {};
  if (next && !syncedAt && health === 'down') line('It can be approved once it can be read.');
  else if (needsApproval(found)) {
    heading('To approve exactly this:');
    line(`  isthmus servers approve ${target} --digest ${found.digest}`);
  } else if (syncedAt) {
    // A server that nobody calls is not read again, so it may have changed since.
    line(`It was last read at ${time(syncedAt)}. To read it now: isthmus servers sync ${target}`, 'dim');
  } else line(`It has not been read, so it may have changed. ${problems[0] ?? ''}`, 'yellow');
}

export function approve(id: string, flags: ReleaseFlags & { digest?: string }): Promise<void> {
  return withApi(flags, { servers: [id] }, async (api) => {
    const note = noteOf(api, id, flags);
    const digest = flags.digest ?? (await readFile(note, 'utf8').catch(() => reviewNow(api, id, flags)));
    const server = await api.post<ApprovedServer>(`${serverPath(id, flags)}/approve`, { digest });
    await rm(note, { force: true });
    show(flags, server, () => {
      line(flags.next ? `Approved the candidate of ${id}.` : `Approved. ${id} is now ${server.state}.`);
      // An older gateway, reached with --url, does not say what it pinned.
      if (server.approval?.withdrawn.length > 0) line(server.approval.text);
      if (flags.next || (server.state !== 'quarantined' && server.state !== 'changed')) return;
      line(
        `It also differs in ways that the diff did not show. Review them with: isthmus servers diff ${shellWord(id)}`,
      );
    });
  });
}

async function reviewNow(api: Api, id: string, flags: ReleaseFlags): Promise<string> {
  const found = await api.get<ServerDiff>(`${serverPath(id, flags)}/diff`);
  if (flags.json || !needsApproval(found)) return found.digest;
  printDiff(found);
  line();
  if (!process.stdin.isTTY) return found.digest;
  if (await confirm('Approve these changes?')) return found.digest;
  throw new CommandError('failed', 'Nothing was approved.');
}

function needsApproval({ changes, awaitsApproval }: ServerDiff): boolean {
  return changes.length > 0 || awaitsApproval === true;
}

function noteOf({ place }: Api, id: string, flags: ReleaseFlags): string {
  return join(
    urlOf(flags) ? dataFolder(flags) : place,
    'reviewed',
    hash('sha256', `${place}\n${id}${flags.next ? '\nnext' : ''}`),
  );
}

async function remember(note: string, found: ServerDiff): Promise<void> {
  if (!needsApproval(found)) return rm(note, { force: true });
  try {
    await mkdir(dirname(note), { recursive: true, mode: 0o700 });
    await writeFile(note, found.digest);
  } catch {
    console.error(`This diff could not be noted in ${dirname(note)}. Pass --digest when you approve it.`);
  }
}
