/**
 * Stands in for `node:crypto`, so that the console reads numbers with the gateway's own exact JSON parser.
 * A page served over plain HTTP has no `crypto.randomUUID`.
 */
export function randomUUID(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}
