// A gateway that leaves two calls open, among many that end, and then waits to be killed.
import { openNode } from './node.js';

const [place, identified] = process.argv.slice(2).map((text) => JSON.parse(text));
const node = await openNode(place, {});
const ending = { outcome: { kind: 'complete', result: {} }, answered: true, findings: [], facts: {} };

const early = await node.admit();
// More rows than one page of the ledger holds.
await Promise.all(Array.from({ length: 600 }, async () => (await node.admit()).settle(ending)));
await node.decide();
const late = await node.admit(identified);

process.send?.([early.correlationId, late.correlationId]);
process.on('disconnect', () => process.exit());
