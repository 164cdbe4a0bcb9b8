import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ToolCount, ToolCounts } from '../../src/operator/api.js';
import { withQuery } from '../lib/client.js';
import { latency, number } from '../lib/format.js';
import { useLoad } from '../lib/load.js';
import { callsLink } from '../lib/route.js';
import { Blockable } from '../parts/block.js';
import { Choices, PERIODS } from '../parts/fields.js';
import { Card, type Column, Listing } from '../parts/layout.js';
import { Badge, Opener } from '../parts/marks.js';
import { Empty, Loaded } from '../parts/states.js';

const EVERY = 5000;

export function CallsByTool({ server }: { server: string }): VNode {
  const [since, setSince] = useState('1d');
  const counts = useLoad<ToolCounts>(withQuery('admin/tool-counts', { server, since }), EVERY);
  const columns: Column<ToolCount>[] = [
    {
      title: 'Tool',
      cell: ({ tool }) => (
        <Blockable kind="tool" name={tool}>
          <Opener href={callsLink({ tool, since })} name={tool} />
        </Blockable>
      ),
    },
    figure('Calls', ({ calls }) => number(calls)),
    figure('Error rate', rateOf),
    figure('Refused', ({ refused }) => number(refused)),
    figure('Median', ({ medianMs }) => latency(medianMs)),
    figure('95th percentile', ({ p95Ms }) => latency(p95Ms)),
  ];
  return (
    <Card title="Calls by tool" aside={<Choices label="Period" options={PERIODS} value={since} onChange={setSince} />}>
      <Loaded from={counts}>
        {({ tools }) =>
          tools.length > 0 ? (
            <Listing rows={tools} columns={columns} keyOf={({ tool }) => tool} />
          ) : (
            <Empty icon="calls" title="No calls in this period">
              Choose a longer one.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function figure(title: string, cell: Column<ToolCount>['cell']): Column<ToolCount> {
  return { title, class: 'number detail labelled', cell };
}

function rateOf({ errorRate }: ToolCount): VNode | string {
  const text = errorRate?.toLocaleString('en', { style: 'percent', maximumSignificantDigits: 3 }) ?? '–';
  return errorRate ? <Badge status={[text, 'bad']} /> : text;
}
