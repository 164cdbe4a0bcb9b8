/**
 * Scores one scenario. A failure or a warning is a miss, and so is a scenario in which nothing passed. A baseline entry
 * that no longer misses is a problem too, so that the baseline stays true.
 */
export function score({ name, scored }, checks, baseline = {}) {
  const having = (status) => checks.filter((check) => check.status === status);
  const [passed, failed, warned] = ['SUCCESS', 'FAILURE', 'WARNING'].map(having);
  const misses = [...failed, ...warned].map((check) => ({
    key: `${name}:${check.id}`,
    message: check.errorMessage ?? check.description,
  }));
  if (passed.length + misses.length === 0) misses.push({ key: name, message: 'No check ran.' });

  const excuses = Object.keys(baseline).filter((entry) => entry.split(':')[0] === name);
  const covers = (entry, miss) => entry === name || entry === miss.key;
  const used = excuses.filter((entry) => misses.some((miss) => covers(entry, miss)));
  const unexpected = misses.filter((miss) => !excuses.some((entry) => covers(entry, miss)));
  const stale = excuses.filter((entry) => !used.includes(entry));
  return {
    name,
    scored,
    counts: [passed.length, failed.length, warned.length],
    clean: misses.length === 0,
    reasons: used.map((entry) => baseline[entry]),
    problems: [
      ...unexpected.map(({ key, message }) => `${key}: ${message}`),
      ...stale.map((entry) => `${entry}: no longer misses. Remove it from the baseline.`),
    ],
  };
}

const line = (label, cells, note = '') =>
  `  ${label.padEnd(50)}${cells.map((cell) => String(cell).padStart(9)).join('')}  ${note}`.trimEnd();

export function table(rows) {
  const lines = rows.flatMap(({ name, scored, counts, reasons, problems }) => [
    line(name, counts, [!scored && 'unscored', problems.length > 0 && 'MISS'].filter(Boolean).join(', ')),
    ...reasons.map((reason) => `      known: ${reason}`),
    ...problems.map((problem) => `      ${problem}`),
  ]);
  return [line('scenario', ['passed', 'failed', 'warnings']), ...lines].join('\n');
}

export function summary(rows) {
  const share = (scored) => {
    const group = rows.filter((row) => row.scored === scored);
    return `${group.filter((row) => row.clean).length}/${group.length}`;
  };
  const [passed, failed, warned] = [0, 1, 2].map((column) => rows.reduce((sum, row) => sum + row.counts[column], 0));
  return `${share(true)} scored, ${share(false)} unscored; checks: ${passed} passed, ${failed} failed, ${warned} warned`;
}
