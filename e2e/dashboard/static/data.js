// The history, as payload.py writes it. Cases and backends are indices into the index's lists.

const INDEX = JSON.parse(document.getElementById("index").textContent);
INDEX.cases = decodeNames(INDEX.cases);
const RUNS = INDEX.runs.map((run, at) => ({ ...run, at }));
const LATEST = RUNS.at(-1);
const KINDS = Object.fromEntries(
  INDEX.kinds.map(([name, title, regression], rank) => [name, { name, title, regression, rank }]),
);

const chunks = new Map();
const awaited = new Map();

function receiveChunk(name, content) {
  awaited.get(name)(content);
}

function loadChunk(name) {
  if (!chunks.has(name)) {
    const src = `data/${name}.js`;
    const loading = new Promise((resolve, reject) => {
      awaited.set(name, resolve);
      const fail = () => {
        chunks.delete(name);
        reject(new Error(`Cannot load ${src}. If the site was rebuilt, reload the page.`));
      };
      document.head.append(h("script", { src, onerror: fail }));
    });
    chunks.set(name, loading);
  }
  return chunks.get(name);
}

// A run's results. `state(case, backend)` is undefined for a test that did not run.
async function loadRun(run) {
  const chunk = run === LATEST ? INDEX.latest : await loadChunk(INDEX.runChunks[run.at]);
  const state = (item, backend) => chunk.states[chunk.cells[backend][item]];
  const byTest = (rows, value) => {
    const values = new Map(rows.map(([item, backend, ...rest]) => [`${item} ${backend}`, value(...rest)]));
    return (item, backend) => values.get(`${item} ${backend}`);
  };
  const ownAbsence = byTest(chunk.absences, (absence) => absence);
  const change = ([item, backend, kind, [before, after], errors, base, latest, first, changed]) => ({
    item,
    backend,
    kind: KINDS[kind],
    before: chunk.states[before],
    after: chunk.states[after],
    errors,
    base: RUNS[base],
    run: RUNS[first],
    latest: RUNS[latest],
    changed: changed?.map((at) => RUNS[at]),
  });
  const backends = backendsOf(run);
  return {
    state,
    absence: (item, backend) => ownAbsence(item, backend) ?? run.absence,
    error: byTest(chunk.errors, (error, limit) => ({ error, limit })),
    backends,
    results: INDEX.cases
      .flatMap((_, item) => backends.map((backend) => ({ item, backend, state: state(item, backend) })))
      .filter((result) => result.state),
    changes: chunk.changes.map(change),
    standing: chunk.standing.map(change),
    faults: chunk.faults,
    skips: chunk.skips,
  };
}

// A case's source and, for each backend that ever ran it, its ending and measures in every run.
async function loadCase(item) {
  const chunk = await loadChunk(INDEX.caseChunks[Math.floor(item / INDEX.casesPerChunk)]);
  const { source, tests } = chunk[item % INDEX.casesPerChunk];
  const expand = ({ stretches, endings, worse, measures }, backend) => {
    const timeline = RUNS.map(() => undefined);
    for (const [start, ending] of stretches) timeline.fill(endings[ending], start);
    const series = Object.entries(measures).map(([name, text]) => [name, decodeMeasures(text)]);
    return { backend, timeline, worse, measures: new Map(series) };
  };
  return { source, tests: tests.flatMap((test, backend) => (test ? [expand(test, backend)] : [])) };
}

// The inverse of `_front_coded` in payload.py, which counts in code points.
function decodeNames(coded) {
  let name = "";
  return coded.map(([shared, rest]) => (name = [...name].slice(0, shared).join("") + rest));
}

// The inverse of `quantise` in run_arrays.py.
function decodeMeasures(text) {
  const bytes = atob(text);
  return RUNS.map(({ at }) => {
    const code = bytes.charCodeAt(2 * at) + 256 * bytes.charCodeAt(2 * at + 1);
    if (code === 0) return null;
    return code === 1 ? 0 : 10 ** ((code - 32768) / 1000);
  });
}

const spansOf = (run) => run.spans.map((span) => span.map((at) => RUNS[at]));
const totalOf = (run, backend) => sum(run.counts[backend]);
const countOf = (run, backend, status) => run.counts[backend][INDEX.statuses.indexOf(status)];
const backendsOf = (run) => [...INDEX.backends.keys()].filter((backend) => totalOf(run, backend));
const areaOf = (item) => INDEX.areas[INDEX.areaOf[item]];
const operatorOf = (item) => INDEX.operators[INDEX.operatorOf[item]];
const dtypeOf = (item) => INDEX.dtypes[INDEX.dtypeOf[item]];
const directionOf = (item) => INDEX.directions[INDEX.directionOf[item]];

// [name, value before, value after] for all that differs, as results/conditions.py has it for `e2e diff`.
function versionChanges(base, run) {
  const differences = (old, now, absent) => {
    const [before, after] = [new Map(old), new Map(now)];
    return [...new Set([...before.keys(), ...after.keys()])]
      .filter((name) => before.get(name) !== after.get(name))
      .map((name) => [name, before.get(name) ?? absent, after.get(name) ?? absent]);
  };
  const versions = ({ toolchain, options }) => [...toolchain, ["run options", options.join(" ") || "none"]];
  const [was, is] = [base, run].map(({ conditions }) => INDEX.conditions[conditions]);
  const ofBackend = ([backend, setup]) =>
    differences(new Map(was.setups).get(backend) ?? setup, setup, "none").map(([name, ...both]) => [`${name} of ${backend}`, ...both]);
  return [
    ...differences(versions(base), versions(run), "absent"),
    ...is.setups.flatMap(ofBackend),
    ...differences(was.used, is.used, "").filter((change) => change.every(Boolean)),
  ];
}
