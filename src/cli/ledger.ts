import { randomUUID } from 'node:crypto';
import { createWriteStream, existsSync } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Command } from 'commander';
import type { LedgerArchived, LedgerHead, LedgerVerification } from '../operator/api.js';
import { GatewayError } from '../protocol/errors.js';
import { urlOf, withApi } from './access/api.js';
import { CommandError, EXIT } from './exit.js';
import { examples, type LocalFlags, localCommand, type OperatorFlags, operatorCommand } from './options.js';
import { count, fields, line, show } from './print.js';

type VerifyFlags = OperatorFlags & { head?: string; publicKey?: string };
type ExportFlags = OperatorFlags & { since?: string; until?: string; output?: string };
type ArchiveFlags = OperatorFlags & { before: string; output?: string };
type Verification = Omit<LedgerVerification, 'entries_checked' | 'public_key'>;

export function ledgerCommand(): Command {
  return new Command('ledger')
    .description('verify, export, archive and back up the ledger')
    .addHelpText('after', examples('ledger verify', 'ledger export --since 30d --output month.jsonl'))
    .addCommand(
      operatorCommand('verify')
        .description('check the whole chain, or an export of it')
        .argument('[export]', 'a file from "ledger export", or an archive or its folder, to check offline')
        .option('--head <seq:hash>', 'a head that you kept elsewhere, which must be among the rows checked')
        .option('--public-key <hex>', 'the key that must have signed the export, or several with commas')
        .addHelpText('after', examples('ledger verify', 'ledger verify month.jsonl --public-key KEY'))
        .action(verify),
    )
    .addCommand(
      operatorCommand('head')
        .description('print the signed head, to keep elsewhere')
        .addHelpText('after', examples('ledger head --json'))
        .action(head),
    )
    .addCommand(
      operatorCommand('export')
        .description('write rows as signed JSON Lines')
        .option('--since <time>', 'the start: a date, a time with its zone, or a span such as 7d')
        .option('--until <time>', 'the end, in the same forms; a date includes that whole day')
        .option('--output <file>', 'the file to write, which must not exist (default: stdout)')
        .addHelpText('after', examples('ledger export --since 2026-07-01 --until 2026-07-31 --output july.jsonl'))
        .action(exportRows),
    )
    .addCommand(
      operatorCommand('archive')
        .description('move old rows out of the database, to compressed exports')
        .requiredOption('--before <time>', 'a date, a time with its zone, or a span such as 400d')
        .option('--output <dir>', 'the folder (default: the ledger.archive setting)')
        .addHelpText('after', examples('ledger archive --before 400d --output /var/lib/isthmus-archive'))
        .action(archive),
    )
    .addCommand(
      localCommand('backup')
        .description('copy the SQLite database while the gateway runs')
        .argument('<file>', 'the file to write, which must not exist')
        .option('--json', 'print JSON')
        .addHelpText('after', examples('ledger backup /backups/isthmus.db'))
        .action(backup),
    );
}

async function verify(file: string | undefined, flags: VerifyFlags): Promise<void> {
  if (file === undefined && flags.publicKey !== undefined) {
    throw new CommandError('misuse', '--public-key checks an export. Name its file.');
  }
  const result = file === undefined ? await verifyStored(flags) : await verifyFile(file, flags);
  show(flags, result, ({ valid, rows_checked: rows, problem, head }) => {
    const start = head.seq > rows && rows > 0 ? ` after row ${head.seq - rows}` : '';
    if (valid) line(`Valid: ${count(rows, 'row')}${start}, ending at ${head.seq}:${head.hash}`);
    else line(`Not valid, after ${count(rows, 'good row')}. ${problem}`, 'red');
  });
  if (!result.valid) process.exitCode = EXIT.failed;
}

function verifyStored(flags: VerifyFlags): Promise<Verification> {
  return withApi(flags, {}, (api) => api.get('/verify', { head: flags.head }));
}

async function verifyFile(path: string, { head: kept, publicKey }: VerifyFlags): Promise<Verification> {
  const files = await import('../ledger/files.js');
  if (!existsSync(path)) throw new CommandError('failed', `${path} does not exist. Name an export or an archive.`);
  const archives = (await stat(path)).isDirectory() ? await files.archivesIn(path) : undefined;
  if (archives?.length === 0) throw new CommandError('misuse', `${path} holds no archive of a ledger.`);
  const [, seq, hash] = /^(\d{1,15}):([0-9a-f]{64})$/.exec(kept?.toLowerCase() ?? '') ?? [];
  if (kept !== undefined && !hash) throw new CommandError('misuse', '--head must be SEQ:HASH, of an earlier head.');
  const known = hash ? { seq: Number(seq), hash } : undefined;
  const { valid, rowsChecked, firstInvalidSeq, problem, head } = archives
    ? await files.verifyArchives(archives, publicKey, { known })
    : await files.verifyAgainst(known, path, publicKey);
  if (valid && publicKey === undefined) console.error('Without --public-key this shows damage, but not forgery.');
  return { valid, rows_checked: rowsChecked, first_invalid_seq: firstInvalidSeq, problem, head };
}

async function archive({ before, output, ...flags }: ArchiveFlags): Promise<void> {
  if (output !== undefined && urlOf(flags)) {
    throw new CommandError(
      'misuse',
      'A running gateway writes to its ledger.archive folder. Leave out --output or --url.',
    );
  }
  if (output === '') throw new CommandError('misuse', '--output is empty. Name a folder.');
  const needs = { archive: output && resolve(output) };
  const archived = await withApi(flags, needs, (api) => api.post<LedgerArchived>('/admin/ledger/archive', { before }));
  show(flags, archived, ({ rows, files: [first, ...others], checkpoint }) => {
    if (first === undefined)
      return line('No row was archived: none is that old, or the oldest belongs to an open call.');
    line(`Moved ${count(rows, 'row')} to ${count(others.length + 1, 'file')} in ${dirname(first)}.`);
    line(`The ledger now verifies from ${checkpoint.seq}:${checkpoint.hash}`);
  });
}

async function head(flags: OperatorFlags): Promise<void> {
  const signed = await withApi(flags, {}, (api) => api.get<LedgerHead>('/admin/ledger/head'));
  show(flags, signed, ({ seq, hash, signature, public_key }) =>
    fields({
      Head: `${seq}:${hash}`,
      Signature: signature || 'none: the last row is not ours',
      'Public key': public_key,
    }),
  );
}

function exportRows({ since, until, output, ...flags }: ExportFlags): Promise<void> {
  if (output !== undefined && existsSync(output)) {
    throw new CommandError('misuse', `${output} exists. Name a new file for the export.`);
  }
  return withApi(flags, {}, async (api) => {
    const rows = await api.stream('/admin/ledger/export', { since, until });
    if (output === undefined) return toStdout(rows);
    // The last line is the seal.
    const written = count((await toNewFile(rows, output)) - 1, 'row');
    console.error(`Wrote ${written} to ${output}. "isthmus ledger verify" checks it.`);
  });
}

function toStdout(rows: Readable): Promise<void> {
  return pipeline(rows, process.stdout, { end: false }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

/** The file appears whole or not at all. Resolves to its number of lines. */
async function toNewFile(rows: Readable, file: string): Promise<number> {
  const partial = `${file}.${randomUUID()}.partial`;
  let lines = 0;
  rows.on('data', (chunk: Buffer) => {
    for (let at = chunk.indexOf('\n'); at >= 0; at = chunk.indexOf('\n', at + 1)) lines++;
  });
  try {
    await pipeline(rows, createWriteStream(partial, { mode: 0o600 }));
    await rename(partial, file);
    return lines;
  } finally {
    await rm(partial, { force: true });
  }
}

async function backup(typed: string, flags: LocalFlags): Promise<void> {
  const file = resolve(typed);
  const { localSettings } = await import('./access/settings.js');
  const { backUp } = await import('../store/sqlite/backup.js');
  const { database, dataDir } = localSettings(flags, {});
  if (database) {
    const advice = 'Back it up with pg_dump, which takes a consistent copy while calls go on.';
    throw new GatewayError('invalid_request', `This ledger is in PostgreSQL. ${advice}`);
  }
  await backUp(dataDir, file);
  show(flags, { file }, () => line(`Copied the database to ${file}. It does not hold the secret: keep that too.`));
}
