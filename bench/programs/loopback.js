// Preloaded into the peers, which by default listen on every interface: takes a free loopback port, and says which.
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  this.once('listening', () => {
    const { address, port } = this.address();
    console.log(`listening on http://${address}:${port}/mcp`);
  });
  const onListening = args.find((arg) => typeof arg === 'function');
  return listen.call(this, { host: '127.0.0.1', port: 0 }, onListening);
};
