// JSON Schemas of the types in src/operator/api.ts. The generator brings a TypeScript of its own, which has a JS API.
import { fileURLToPath } from 'node:url';
import * as generator from 'ts-json-schema-generator';

const { ts } = generator;
const ENTRY = fileURLToPath(new URL('../../../src/operator/api.ts', import.meta.url));
const OPTIONS = { strict: true, module: ts.ModuleKind.NodeNext, lib: ['lib.es5.d.ts'], types: [] };
const CONFIG = { ...generator.DEFAULT_CONFIG, sortProps: false };

/** No answer holds a package's type, and reading those would take most of the time. */
function programOfSource() {
  const host = ts.createCompilerHost(OPTIONS);
  host.resolveModuleNameLiterals = (names, from) =>
    names.map(({ text }) => (text.startsWith('.') ? ts.resolveModuleName(text, from, OPTIONS, host) : {}));
  return ts.createProgram([ENTRY], OPTIONS, host);
}

/** The generator reads syntax, so it cannot follow `keyof typeof ERRORS` through a spread. The checker can. */
function wordsParser(checker) {
  const typesOf = (node) => {
    const type = checker.getTypeFromTypeNode(node);
    return type.isUnion() ? type.types : [type];
  };
  const isDerived = (node) => ts.isTypeOperatorNode(node) || ts.isIndexedAccessTypeNode(node);
  return {
    supportsNode: (node) => isDerived(node) && typesOf(node).every((type) => type.isStringLiteral()),
    createType(node) {
      const words = typesOf(node).map(({ value }) => value);
      return new generator.UnionType(words.sort().map((word) => new generator.LiteralType(word)));
    },
  };
}

/** To a reader of the API it is any object. Its members' classes are only how the gateway keeps numbers exact. */
const anyObjectParser = {
  supportsNode: (node) => ts.isTypeReferenceNode(node) && node.typeName.getText() === 'JsonObject',
  createType: () => new generator.ObjectType('JsonObject', [], [], true),
};

/** Gives a function from a type's name to the definitions of that type and of all that it refers to. */
export function readTypes() {
  const program = programOfSource();
  const parser = generator.createParser(program, CONFIG, (chain) =>
    chain.addNodeParser(anyObjectParser).addNodeParser(wordsParser(program.getTypeChecker())),
  );
  const schemas = new generator.SchemaGenerator(program, parser, generator.createFormatter(CONFIG), CONFIG);
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(ENTRY)));
  return (name) => {
    const symbol = exported.find((each) => each.name === name);
    if (!symbol) throw new Error(`src/operator/api.ts exports no type ${name}.`);
    const { declarations } = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
    return schemas.createSchemaFromNodes(declarations).definitions;
  };
}
