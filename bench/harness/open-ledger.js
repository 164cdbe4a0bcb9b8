import { pathToFileURL } from 'node:url';
import pino from 'pino';

/** Through the built code of the checkout that is measured, so that the rows are in its format. */
export async function openLedgerOf(checkout, dataDir) {
  const { openLedger } = await import(pathToFileURL(`${checkout}/dist/ledger/index.js`));
  const { openStore } = await import(pathToFileURL(`${checkout}/dist/store/index.js`));
  const log = pino();
  const store = await openStore({ dataDir, secret: process.env.ISTHMUS_SECRET, previousSecrets: [] }, log);
  const ledger = await openLedger(store, log);
  const close = async () => {
    await ledger.close();
    await store.close();
  };
  return { ledger, close };
}
