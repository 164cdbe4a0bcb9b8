import { createContext, Script } from 'node:vm';

const sandbox = createContext({ work: undefined });
const runWork = new Script('work()');

/** Whether `work` settled in time. It goes on either way. */
export function settlesWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.max(ms, 0), false);
    const settled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** Throws if `work` takes longer. Only `vm` can interrupt a regular expression that is backtracking. */
export function interruptAfter<Result>(ms: number, work: () => Result): Result {
  sandbox.work = work;
  try {
    return runWork.runInContext(sandbox, { timeout: Math.max(Math.ceil(ms), 1) });
  } finally {
    sandbox.work = undefined;
  }
}
