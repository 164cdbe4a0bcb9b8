import { linkTo } from '../lib/route.js';
import { Blockable } from './block.js';
import type { Column } from './layout.js';
import { Opener } from './marks.js';

export const SERVER_COLUMN: Column<{ id: string }> = {
  title: 'Server',
  cell: ({ id }) => (
    <Blockable kind="server" name={id}>
      <Opener href={linkTo('servers', id)} name={id} />
    </Blockable>
  ),
};
