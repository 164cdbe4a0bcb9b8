// Gathers the schemas that the operations name, so that the document refers to no other file.
import { readFileSync } from 'node:fs';
import { readTypes } from './types.js';

/** The types that have a published schema, which says more than the type can. */
const PUBLISHED = { ReviewView: 'pending-view', LedgerVerification: 'ledger-verify' };

export const readSchema = (file) => JSON.parse(readFileSync(new URL(`../../../schemas/${file}`, import.meta.url)));

const withRefs = (schema, refOf) =>
  JSON.parse(JSON.stringify(schema), (key, value) => (key === '$ref' ? refOf(value) : value));

export function createComponents() {
  const definitionsOf = readTypes();
  const schemas = {};

  function add(name, make) {
    if (!(name in schemas)) {
      // Marked first, since a schema may refer to itself.
      schemas[name] = undefined;
      schemas[name] = make();
    }
    return `#/components/schemas/${name}`;
  }

  function addPublished(file, pointer = '') {
    const steps = pointer.split('/').slice(1);
    return add([file.replace('.schema.json', ''), ...steps.slice(-1)].join('.'), () => {
      const { $schema, $id, $defs, ...schema } = steps.reduce((parent, step) => parent[step], readSchema(file));
      return withRefs(schema, (ref) => addPublished(ref.split('#')[0] || file, ref.split('#')[1]));
    });
  }

  function addType(name, definitions) {
    if (PUBLISHED[name]) return addPublished(`${PUBLISHED[name]}.schema.json`);
    return add(name, () => {
      const known = definitions ?? definitionsOf(name);
      return withRefs(known[name], (ref) => addType(ref.split('/').at(-1), known));
    });
  }

  return {
    /** The schema of a type of src/operator/api.ts, such as `Server` or `Server[]`. */
    ofType: (name) =>
      name.endsWith('[]') ? { type: 'array', items: { $ref: addType(name.slice(0, -2)) } } : { $ref: addType(name) },
    ofPublished: (name) => ({ $ref: addPublished(`${name}.schema.json`) }),
    all: () => Object.fromEntries(Object.entries(schemas).sort(([one], [other]) => (one < other ? -1 : 1))),
  };
}
