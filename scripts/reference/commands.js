import { CLIENTS } from '../../src/cli/client-config/clients.js';
import { EXIT, EXIT_MEANINGS } from '../../src/cli/exit.js';
import { loadProgram } from '../../src/cli/main.js';
import { operatorCommand } from '../../src/cli/options.js';
import { code, paragraphs, table } from './markdown.js';

const COMMON = operatorCommand('any').options;

/** What a terminal shows bare and a page shows as code. */
const LITERALS = [
  /"[iI]sthmus [^"]+"/, // a quoted command, or a line of output
  /--(?:[a-z][a-z-]*(?: 0\b)?)?/, // a flag
  /[A-Z]+(?:_[A-Z]+)+/, // a variable
  /[^\s(]*(?:\/|[a-z]\.[a-z]|[a-z]_+[a-z])[^\s,;)]*(?<![.:])/, // a path, an address, a setting or a name
];
const LITERAL = new RegExp(`(?<![\\w-])(?:${LITERALS.map(({ source }) => source).join('|')})`, 'g');

const prose = (text) => text.replace(LITERAL, (found) => code(found.replaceAll('"', ''))).replaceAll(' * ', ' `*` ');
const sentence = (text) => `${prose(text[0].toUpperCase() + text.slice(1))}.`;
const pathOf = (command) => (command.parent ? [...pathOf(command.parent), command.name()] : []);

/** What a command's help adds after its options: its examples, and any notes. */
function extrasOf(command) {
  let text = '';
  command.emit('afterHelp', { command, write: (part) => (text += part) });
  const parts = text.trim().split(/\n{2,}/);
  const isExamples = (part) => /^Examples?:/.test(part);
  return {
    examples: parts.filter(isExamples).flatMap((part) => part.match(/isthmus .*/g)),
    notes: parts.filter((part) => !isExamples(part)).map((part) => prose(part.replaceAll('\n', ' '))),
  };
}

function optionRows(command, options) {
  const help = command.createHelp();
  const meaningOf = (option) => `${prose(help.optionDescription(option))}${option.mandatory ? ' (required)' : ''}`;
  return options.map((option) => [code(option.flags), meaningOf(option)]);
}

function describe(command) {
  const name = pathOf(command).join(' ');
  if (command.commands.length > 0) {
    const children = command.commands.map((child) => [`### ${pathOf(child).join(' ')}`, describe(child)]);
    return paragraphs(sentence(command.description()), children);
  }
  const help = command.createHelp();
  const isOperators = COMMON.every(({ flags }) => command.options.some((option) => option.flags === flags));
  const own = command.options.filter((option) => !isOperators || !COMMON.some(({ flags }) => flags === option.flags));
  const rows = [
    ...command.registeredArguments.map((each) => [code(each.name()), prose(help.argumentDescription(each))]),
    ...optionRows(command, own),
  ];
  const { examples, notes } = extrasOf(command);
  return paragraphs(
    code(`isthmus ${name} ${command.usage()}`),
    sentence(command.description()),
    notes,
    rows.length > 0 && table(['Argument or option', 'Meaning'], rows),
    ['```sh', ...examples, '```'].join('\n'),
  );
}

/** How each client's entry names the key, taken from the entry itself. */
function clientRows() {
  const target = { name: 'isthmus', url: 'https://mcp.example/mcp', variable: 'ISTHMUS_KEY' };
  return Object.entries(CLIENTS).map(([name, { file, entry, keyAdvice }]) => {
    const [key] = /(?<=Bearer )[^"]+|\w+ = "ISTHMUS_KEY"/.exec(entry(target));
    return [code(name), prose(file), `${code(key)}${keyAdvice ? `. ${keyAdvice(target.variable)}` : ''}`];
  });
}

export async function commandsBlocks() {
  const program = await loadProgram();
  const summaries = program.commands.map((each) => [
    `[${code(each.name())}](#${each.name()})`,
    sentence(each.description()),
  ]);
  const exits = Object.entries(EXIT).map(([name, number]) => [number, prose(EXIT_MEANINGS[name])]);
  return {
    'all commands': table(['Command', 'What it does'], summaries),
    'exit codes': table(['Exit code', 'Meaning'], exits),
    'operator options': table(['Option', 'Meaning'], optionRows(program, COMMON)),
    clients: table(['Client', 'Where the entry goes', 'How it names the key'], clientRows()),
    ...Object.fromEntries(program.commands.map((command) => [command.name(), describe(command)])),
  };
}
