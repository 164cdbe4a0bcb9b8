// Some servers match keys without regard to case. To them `Amount` is the `amount` that policy never saw.
import { asArray, asObject, isObject, type Json, type JsonObject } from '../../protocol/json.js';
import { foldCase } from '../../util/fold-case.js';
import { resolveRef } from '../schemas/walk.js';

export type MiscasedKey = { path: string; key: string; declared: string };

/** Everything that a schema may say about one place in the arguments, on any of its branches. */
class Place {
  readonly properties = new Map<string, Json[]>();
  readonly byFoldedName = new Map<string, string>();
  readonly items: Json[] = [];
  /** Schemas of the members that `properties` does not name. */
  readonly others: Json[] = [];

  constructor(schemas: Set<JsonObject>) {
    for (const schema of schemas) {
      const required = asArray(schema.required).filter((name) => typeof name === 'string');
      const declared = [
        ...required.map((name) => [name, true] as const),
        ...Object.entries(asObject(schema.properties)),
      ];
      for (const [name, child = true] of declared) {
        this.properties.set(name, [...(this.properties.get(name) ?? []), child]);
        this.byFoldedName.set(foldCase(name), name);
      }
      this.items.push(...[schema.items ?? [], schema.prefixItems ?? [], schema.additionalItems ?? []].flat());
      this.others.push(
        schema.additionalProperties ?? true,
        ...(Object.values(asObject(schema.patternProperties)) as Json[]),
      );
    }
  }
}

export class CaseCheck {
  /** Shared by every place with the same schemas, so that a recursive schema has few. */
  private readonly places = new Map<string, Place>();
  private readonly reached = new WeakMap<Json[], Place>();
  private readonly ids = new Map<JsonObject, number>();
  private readonly top: Json[];

  constructor(private readonly root: JsonObject) {
    this.top = [root];
  }

  find(value: Json | undefined, schemas: Json[] = this.top): MiscasedKey | undefined {
    if (schemas.length === 0 || !(isObject(value) || Array.isArray(value))) return undefined;
    const place = this.placeOf(schemas);
    for (const key of Object.keys(value)) {
      let below = Array.isArray(value) ? place.items : place.properties.get(key);
      if (!below) {
        const declared = place.byFoldedName.get(foldCase(key));
        if (declared !== undefined) return { path: '', key, declared };
        below = place.others;
      }
      const found = this.find((value as JsonObject)[key], below);
      if (found) return { ...found, path: `/${key}${found.path}` };
    }
    return undefined;
  }

  private placeOf(schemas: Json[]): Place {
    let place = this.reached.get(schemas);
    if (place) return place;
    // A set's iteration reaches what is added on the way.
    const branches = new Set(schemas.filter(isObject));
    for (const schema of branches) {
      const { allOf, anyOf, oneOf, then, else: otherwise, dependentSchemas, $ref } = schema;
      const target = typeof $ref === 'string' ? resolveRef(this.root, $ref) : null;
      const inner = [allOf, anyOf, oneOf, then, otherwise, target, Object.values(asObject(dependentSchemas))];
      for (const branch of inner.flat()) if (isObject(branch)) branches.add(branch);
      if (!this.ids.has(schema)) this.ids.set(schema, this.ids.size);
    }
    const key = String([...branches].map((schema) => this.ids.get(schema)).sort());
    place = this.places.get(key) ?? new Place(branches);
    if (this.places.size < 10_000) this.places.set(key, place);
    this.reached.set(schemas, place);
    return place;
  }
}
