import { BLOCK, LIFT } from '../../../src/operator/blocks.js';
import { ok } from './shared.js';

const TARGET = {
  kind: 'What the name is of.',
  name: 'A name, or a glob with `*` and `?`. A tool is `serverId__name`.',
};

export const BLOCKS = {
  'GET /admin/blocks': { summary: 'List the blocks in force', answers: ok('BlockView[]', 'The blocks, oldest first.') },
  'POST /admin/blocks': {
    summary: 'Block a tool, an agent or a server',
    description: 'Each block in the answer has the names that it `matches` today.',
    body: {
      validator: BLOCK,
      meanings: {
        ...TARGET,
        reason: 'Why. Callers are told it.',
        workspace: "The one workspace to block it in. The default is all of the operator's.",
        for: 'How long the block lasts, as a span from `1s` to `365d`. By default it lasts until it is lifted.',
      },
    },
    answers: ok('NewBlock[]', 'One block, or one for each workspace of an operator who is limited to some.'),
    failures: { 404: 'The settings have no such workspace.' },
  },
  'POST /admin/blocks/lift': {
    summary: 'Lift a block, named as it was made',
    body: {
      validator: LIFT,
      meanings: { ...TARGET, reason: 'Why, for the ledger.', workspace: 'Lifts only the block in this workspace.' },
    },
    answers: ok('BlockView[]', 'The blocks that were lifted.'),
    failures: { 404: 'There is no such block.' },
  },
};
