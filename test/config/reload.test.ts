import { renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createLiveSettings, keepFixed, resolveSettings, watchFile } from '../../src/config/index.js';
import { folderWith, refusal } from './files.js';

const settingsOf = (document: object) => resolveSettings(document, { env: {} });

it('replaces the settings before it tells the listeners', () => {
  const live = createLiveSettings(settingsOf({ port: 1 }));
  const heard: number[] = [];
  live.onChange((next, previous) => heard.push(live.current.port, next.port, previous.port));
  live.replace(settingsOf({ port: 2 }));
  expect(heard).toEqual([2, 2, 1]);
});

it('keeps what needs a restart, and says so', () => {
  const kept = keepFixed(
    settingsOf({ port: 2, secret: 'a-new-secret-of-good-length', logLevel: 'warn' }),
    settingsOf({ port: 1 }),
  );
  expect(kept).toMatchObject({
    port: 1,
    secret: undefined,
    logLevel: 'warn',
    warnings: [expect.stringMatching(/port, secret.*restart/)],
  });
  expect(kept.digest).toBe(settingsOf({ port: 1, logLevel: 'warn' }).digest);
});

it('refuses an edit that would leave a public listener without agents', () => {
  const current = settingsOf({ host: '0.0.0.0', agents: { a: { key: 'k' } } });
  expect(refusal(() => keepFixed(settingsOf({}), current))).toMatch(/still needs agents/);
});

it('sees a write, a swapped symlink above the file, and a rename into place', async () => {
  const folder = folderWith({ 'one/a.yaml': '1', 'two/a.yaml': '2', next: '3' });
  const at = (name: string) => join(folder, name);
  symlinkSync('one', at('..data'));
  symlinkSync('..data/a.yaml', at('a.yaml'));
  const onChange = vi.fn();
  onTestFinished(watchFile(at('a.yaml'), onChange));
  const edits = [
    () => writeFileSync(at('a.yaml'), 'edited'),
    () => {
      symlinkSync('two', at('..new'));
      renameSync(at('..new'), at('..data'));
    },
    () => renameSync(at('next'), at('a.yaml')),
  ];
  for (const [index, edit] of edits.entries()) {
    edit();
    await vi.waitFor(() => expect(onChange).toHaveBeenCalledTimes(index + 1), 10_000);
  }
}, 40_000);
