import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { CallPage, CallQuery, CallSummary, Server } from '../../src/operator/api.js';
import { CALL_STATUS } from '../lib/calls.js';
import { request, urlOf, withQuery } from '../lib/client.js';
import { download } from '../lib/download.js';
import { type Cursor, cursorOf, isNewest, useFeed } from '../lib/feed.js';
import { clock, duration, number } from '../lib/format.js';
import { useKeys } from '../lib/keys.js';
import { useAction } from '../lib/load.js';
import { linkTo, setQuery } from '../lib/route.js';
import { Blockable } from '../parts/block.js';
import { Choices, Select, Suggesting } from '../parts/fields.js';
import { Icon } from '../parts/icon.js';
import { type Column, Listing, Page } from '../parts/layout.js';
import { ALTERED, Badge, Opener, Revision } from '../parts/marks.js';
import { FIRST_PAGE, Paged } from '../parts/pager.js';
import { Empty, Failure } from '../parts/states.js';
import { TimeRange } from '../parts/time-range.js';

const PAGE = 100;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const VIEWS = { '': 'All', failed: 'Failed', refused: 'Refused', open: 'Open', observed: 'Would be stopped' };

const COLUMNS: Column<CallSummary>[] = [
  { title: 'Time', class: 'muted detail', cell: ({ startedAt }) => clock(new Date(startedAt)) },
  { title: 'Call', cell: (call) => <CallName call={call} /> },
  { title: 'Status', cell: (call) => <CallStatus call={call} /> },
  { title: 'Agent', class: 'detail', cell: ({ agent }) => <Blockable kind="agent" name={agent} /> },
  { title: 'Client revision', class: 'wider', cell: (call) => <Revision value={call.clientRevision} /> },
  { title: 'Server revision', class: 'wider', cell: (call) => <Revision value={call.upstreamRevision} /> },
  { title: 'Took', class: 'number muted detail', cell: ({ serverMs }) => serverMs !== undefined && duration(serverMs) },
];

export function CallStatus({
  call: { status, count, would, flagged, problem, shadowOf },
}: {
  call: CallSummary;
}): VNode {
  return (
    <span class="badges">
      <Badge status={CALL_STATUS[status]} />
      {count !== undefined && <Badge status={[`× ${number(count)}`, 'warn']} />}
      {would && <Badge status={[`Would ${would}`, 'warn']} />}
      {flagged && <Badge status={['Flagged', 'warn']} />}
      {shadowOf && <Badge status={['Shadow', 'neutral']} />}
      {problem && <Badge status={ALTERED} />}
    </span>
  );
}

function CallName({ call: { id, name, method, server } }: { call: CallSummary }): VNode {
  const opener = <Opener href={linkTo('calls', id)} name={name} />;
  if (method !== 'tools/call' || !server) return opener;
  return (
    <Blockable kind="tool" name={name}>
      {opener}
    </Blockable>
  );
}

function searchOf(query: URLSearchParams): CallQuery {
  const { name = '', tool, agent, server, workspace, view = '', since, until } = Object.fromEntries(query);
  return {
    ...(UUID.test(name) ? { correlation_id: name.toLowerCase() } : { name }),
    ...(view === 'observed' ? { would_stop: 'true' } : { outcome: view as CallQuery['outcome'] }),
    ...{ tool, agent, server, workspace, since, until },
  };
}

export function CallsPage({ query, servers }: { query: URLSearchParams; servers: Server[] }): VNode {
  const [paused, setPaused] = useState(false);
  const {
    name = '',
    tool = '',
    agent = '',
    server = '',
    view = '',
    since = '',
    until = '',
  } = Object.fromEntries(query);
  const [search, asked] = [searchOf(query), cursorOf(query)];
  const pathOf = (more: Cursor & CallQuery): string => withQuery('admin/calls', { ...search, limit: PAGE, ...more });
  const read = async (cursor: Cursor, signal: AbortSignal) => {
    const { calls, ...cursors } = await request<CallPage>(pathOf(cursor), { signal });
    return { items: calls, ...cursors };
  };
  const feed = useFeed(pathOf({}), asked, read, paused);
  const filter = (changes: Record<string, string>): void => setQuery({ ...changes, ...FIRST_PAGE });
  const saving = useAction();
  const save = (): void => saving.run(() => download(pathOf({ ...feed.data?.cursor, format: 'csv' }), 'calls.csv'));

  const nameField = useRef<HTMLInputElement>(null);
  const toggle = (): void => setPaused(!paused);
  useKeys({ '/': () => nameField.current?.focus(), p: toggle });

  const isLive = !paused && isNewest(asked) && !feed.error;
  const tools = servers.flatMap((each) => (server && each.id !== server ? [] : each.tools));
  return (
    <Page
      title="Calls"
      about="What agents asked for, and what became of it."
      actions={
        <>
          <span class={`pulse ${isLive ? 'good' : 'neutral'}`} role="status">
            {isLive ? 'Live' : 'Not live'}
          </span>
          <button type="button" onClick={toggle}>
            <Icon name={paused ? 'play' : 'pause'} />
            {paused ? 'Resume' : 'Pause'}
          </button>
          <button type="button" onClick={save} disabled={!feed.data?.items.length}>
            Export CSV
          </button>
        </>
      }
    >
      <search class="row filters">
        <Suggesting
          inputRef={nameField}
          label="Name, glob or correlation id"
          value={name || tool}
          options={tools.map(({ canonical }) => canonical)}
          onChange={(value) => filter({ name: value, tool: '' })}
        />
        <Suggesting
          label="Agent"
          value={agent}
          options={feed.data?.items.map((call) => call.agent) ?? []}
          onChange={(value) => filter({ agent: value })}
        />
        <Select
          label="Server"
          any="All servers"
          options={servers.map(({ id }) => id)}
          value={server}
          onChange={(value) => filter({ server: value })}
        />
        <TimeRange since={since} until={until} onChange={filter} />
        <Choices label="Outcome" options={VIEWS} value={view} onChange={(value) => filter({ view: value })} />
      </search>
      <Failure of={saving.error} />
      <Paged title="Newest first" feed={feed} query={query}>
        {(calls) =>
          calls.length > 0 ? (
            <Listing rows={calls} columns={COLUMNS} keyOf={({ id }) => id} />
          ) : query.size > 0 ? (
            <Empty icon="calls" title="No call matches">
              <a href={linkTo('calls')}>Clear the filters</a>
            </Empty>
          ) : (
            <Empty icon="calls" title="No calls yet">
              Point a client at <code>{urlOf('mcp')}</code>. Its calls appear here as they happen.
            </Empty>
          )
        }
      </Paged>
    </Page>
  );
}
