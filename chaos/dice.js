import { hash } from 'node:crypto';

/** The same name gives the same throws. */
export function diceOf(name) {
  let throws = 0;
  const below = (limit) => hash('sha256', `${name} ${throws++}`, 'buffer').readUInt32BE() % limit;
  return {
    below,
    oneIn: (odds) => below(odds) === 0,
    pick: (choices) => choices[below(choices.length)],
    shuffle: (items) =>
      items
        .map((item) => [below(2 ** 32), item])
        .sort(([one], [other]) => one - other)
        .map(([, item]) => item),
  };
}
