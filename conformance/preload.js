// Loaded into the suite's process with --import.
import { register } from 'node:module';
import { Server } from 'node:net';

// The suite imports fs.globSync, which Node 20 lacks, for a command that is not used here.
const moduleUrl = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = moduleUrl(`export * from 'node:fs'; export { default } from 'node:fs';
  export const globSync = () => { throw new Error('This command needs Node 22.'); };`);
register(
  moduleUrl(`export const resolve = (name, context, next) =>
    name === 'fs' && context.parentURL?.includes('/conformance/dist/')
      ? { url: ${JSON.stringify(fs)}, shortCircuit: true }
      : next(name, context);`),
);

// Its mock servers name no host, so they would listen on every interface. They also read their port straight after
// listen(), which rules out passing a host: Node would look it up first. _listen2 is the step that binds.
const bind = Server.prototype._listen2;
Server.prototype._listen2 = function (address, port, family, ...rest) {
  return address ? bind.call(this, address, port, family, ...rest) : bind.call(this, '127.0.0.1', port, 4, ...rest);
};
