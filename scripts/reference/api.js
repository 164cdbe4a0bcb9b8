import { readdirSync } from 'node:fs';
import { code, table } from './markdown.js';
import { readSchema } from './openapi/components.js';
import { ROUTES, SUBJECTS } from './operations/index.js';

export function apiBlocks() {
  const rowOf = ({ method, path, access, summary }) => [method, code(path), access.label, `${summary}.`];
  const routesOf = (subject) => ROUTES.filter((route) => route.subject === subject).map(rowOf);
  const files = readdirSync(new URL('../../schemas', import.meta.url)).filter((file) => file !== 'config.schema.json');
  const schemas = files.sort().map((file) => {
    const { title, description } = readSchema(file);
    return [`[${code(file.replace('.schema.json', ''))}](../../schemas/${file})`, `${title}. ${description}`];
  });
  return Object.fromEntries([
    ...SUBJECTS.map((subject) => [subject, table(['Method', 'Path', 'Role', 'What it does'], routesOf(subject))]),
    ['Schemas', table(['Schema', 'What it describes'], schemas)],
  ]);
}
