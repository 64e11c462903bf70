// Comparing any two runs. The rules are those of `e2e diff`: comparisons.py makes tables of them.

// The changes from `base` to `run`, how many tests both have, and the verdict.
async function compareRuns(base, run) {
  const [old, now, tables] = await Promise.all([loadRun(base), loadRun(run), loadChunk(INDEX.comparisonChunk)]);
  const pairs = new Map(tables.pairs.map(([before, after, ...row]) => [`${before} ${after}`, row]));
  const changes = [];
  let [common, bothFail, findings] = [0, 0, base.findings | run.findings];
  for (const backend of INDEX.backends.keys()) {
    for (const item of INDEX.cases.keys()) {
      const [before, after] = [old.state(item, backend), now.state(item, backend)];
      if (!before && !after) continue;
      const sides = [before?.id ?? old.absence(item, backend), after?.id ?? now.absence(item, backend)];
      const [usual, ifErrorGrew] = pairs.get(sides.join(" "));
      const [was, is] = [old.error(item, backend), now.error(item, backend)];
      const [kind, found] = was?.limit != null && is?.error >= was.limit ? ifErrorGrew : usual;
      findings |= found;
      if (before && after) common += 1;
      if (before && after && before.outcome !== "pass" && after.outcome !== "pass") bothFail += 1;
      const errors = [was?.error, is?.error];
      if (kind) changes.push({ item, backend, kind: KINDS[kind], before, after, errors, base, run });
    }
  }
  return { changes, common, bothFail, ...tables.verdicts[findings] };
}
