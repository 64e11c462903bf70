// One case: on each backend, how it ends in the run in view, since when, and how it ended before.

// Consecutive runs with the same ending, as { ending, runs }. Runs without the test do not count.
function stretchesOf(timeline) {
  const stretches = [];
  for (const run of RUNS.filter(({ at }) => timeline[at])) {
    const ending = timeline[run.at];
    if (stretches.at(-1)?.ending !== ending) stretches.push({ ending, runs: [] });
    stretches.at(-1).runs.push(run);
  }
  return stretches;
}

function sinceWhen(stretches) {
  const lastGood = stretches.findLastIndex(({ ending }) => alwaysPasses(ending));
  const [good, bad] = [stretches[lastGood], stretches[lastGood + 1]];
  const firstGood = stretches[stretches.findLastIndex(({ ending }) => !alwaysPasses(ending)) + 1];
  if (!bad) return [["Passing since", runLink(firstGood.runs[0])]];
  const from = (before, run) => [runLink(run), " ", versionList([before.runs.at(-1), run])];
  return [
    ["First bad run", good ? from(good, bad.runs[0]) : [runLink(bad.runs[0]), " (it has never passed)"]],
    good && ["Last good run", runLink(good.runs.at(-1))],
    bad !== stretches.at(-1) && ["This cause since", from(stretches.at(-2), stretches.at(-1).runs[0])],
  ];
}

function flakiness(stretches) {
  const runsIn = (some) => sum(some.map(({ runs }) => runs.length));
  const flaky = runsIn(stretches.filter(({ ending }) => ending.flaky));
  // Under one toolchain, a test should end the same way every time.
  const flipped = (one, next) => one.ending.id !== next.ending.id && !versionChanges(one.runs.at(-1), next.runs[0]).length;
  const flips = stretches.slice(1).filter((next, i) => flipped(stretches[i], next)).length;
  const unexplained = flips ? `; changed ${plural(flips, "time")} with no change of toolchain` : "";
  return `flaky in ${number(flaky)} of ${plural(runsIn(stretches), "run")}${unexplained}`;
}

function unjudgedValues({ unjudged }, key) {
  const cells = ([call, what, name, count, cause, detail]) => [h("code", {}, name), what, `${call}`, number(count), cause, detail];
  const headings = ["Value not judged", "Kind", "After call", "Elements", "Because of", "Difference"];
  const about = "These values differ from eager's, in a way that eager cannot call wrong.";
  return h("div", { class: "unjudged" }, notice(about), table(headings, unjudged, cells, { key, step: 6 }));
}

function diagnostic(ending, backend) {
  const key = `${backend} ${ending.run}`;
  const attempt = (cause) => h("li", {}, chip({ status: cause.outcome }), " ", causeText(cause));
  const cells = ([call, what, name, detail]) => [h("code", {}, name), what, `${call}`, detail];
  return [
    ending.attempts && h("ol", { class: "attempts", "aria-label": "Attempts" }, ending.attempts.map(attempt)),
    ending.message !== "" && h("pre", { class: "diagnostic", tabindex: 0 }, ending.message),
    ending.mismatches.length > 0 &&
      table(["Wrong value", "Kind", "After call", "Difference"], ending.mismatches, cells, { key, step: 6 }),
    ending.unjudged.length > 0 && unjudgedValues(ending, `unjudged ${key}`),
  ];
}

function historyStrip(timeline) {
  const cell = (run) => {
    const status = timeline[run.at]?.status ?? "absent";
    const title = `${runLabel(run)}: ${STATUS[status].word}`;
    return h("span", { class: status, title }, RUNS.length <= 24 && STATUS[status].sign);
  };
  return h("div", { class: "strip", "aria-hidden": "true" }, RUNS.map(cell));
}

function historyTable(stretches, shown, backend) {
  const cells = (i) => {
    const { ending, runs } = stretches[i];
    const earlier = ending !== shown && (ending.message !== "" || ending.mismatches.length + ending.unjudged.length > 0);
    const summary = h("summary", {}, `Diagnostic of ${runDate(RUNS[ending.run])}`);
    return [
      runLink(runs[0]),
      number(runs.length),
      [chip(ending), " ", causeText(ending), ending.unjudged.length > 0 && " with values not judged", earlier && h("details", {}, summary, diagnostic(ending, backend))],
      i > 0 ? versionList([stretches[i - 1].runs.at(-1), runs[0]]) : "–",
    ];
  };
  const headings = ["From", "Runs", "Outcome", "Toolchain change"];
  return table(headings, [...stretches.keys()].reverse(), cells, { key: `history ${backend}`, step: 10 });
}

function measureCharts(measures) {
  const series = (names) =>
    names.filter((name) => measures.has(name)).map((name) => ({ name, values: measures.get(name) }));
  const short = (value) => Number(value.toPrecision(2));
  const error = (value) => (value ? short(value).toExponential() : "0");
  const time = (value) => (value && value < 1 ? `${short(value * 1000)} ms` : `${short(value)} s`);
  return h(
    "div",
    { class: "columns" },
    chart("Relative error against eager", series(["error"]), { format: error, log: true }),
    chart("Time in each stage", series(INDEX.stages), { format: time, log: true }),
  );
}

// The stretches up to `run`. A test that first ran later is shown as it was then.
function stretchesUpTo(timeline, run) {
  return stretchesOf(timeline.slice(0, Math.max(run.at, timeline.findIndex(Boolean)) + 1));
}

function testSection({ backend, timeline, worse, measures }, run) {
  const stretches = stretchesUpTo(timeline, run);
  const { ending, runs } = stretches.at(-1);
  const last = runs.at(-1);
  const lastRight = stretches.findLast(({ ending }) => ending.outcome !== "mismatch")?.runs.at(-1).at ?? -1;
  const absent = run === LATEST ? " (not in the latest run)" : " (not in this run)";
  const facts = [
    last !== run && [last.at < run.at ? "Last run" : "First run", [runLink(last), absent]],
    ending.run !== last.at && ["Details from", runLink(RUNS[ending.run])],
    ending.outcome !== "pass" && ["Cause", causeText(ending)],
    ending.fault && ["Fault", faultText(ending.fault)],
    ...sinceWhen(stretches),
    ...(ending.outcome === "mismatch" ? worse : [])
      .filter(([, at]) => at <= run.at && at > lastRight)
      .map(([base, at, how]) => ["Got worse", [runLink(RUNS[at]), ` (${how}) `, versionList([RUNS[base], RUNS[at]])]]),
    ["Flakiness", flakiness(stretches)],
    (ending.verdict !== "expected" || (ending.reason && ending.reason !== ending.fault?.summary)) && [
      "Expectations",
      prose([ending.verdict, ending.reason].filter(Boolean).join(": ")),
    ],
    ending.help.length > 0 && ["Workarounds", ending.help.join(", ")],
    ["Rerun", copyable(ending.reruns[last.optionsNumber])],
  ];
  return h(
    "section",
    { class: "test" },
    h("h2", {}, INDEX.backends[backend], " ", chip(ending)),
    h("dl", {}, facts.filter(Boolean).map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)])),
    diagnostic(ending, backend),
    h("h3", {}, "History"),
    historyStrip(timeline),
    historyTable(stretchesOf(timeline), ending, backend),
    measureCharts(measures),
  );
}

VIEWS.push({
  name: "case",
  title: "Case",
  async render(params) {
    const item = INDEX.cases.indexOf(params.get("case"));
    if (item < 0) throw new Error(`This history has no case ${params.get("case")}.`);
    const { source, tests } = await loadCase(item);
    const run = runNamed(params.get("run"));
    const passes = ({ timeline }) => alwaysPasses(stretchesUpTo(timeline, run).at(-1).ending);
    const isOther = ({ backend }) => INDEX.backends[backend] !== params.get("backend");
    const area = h("a", { href: runHref(run, { view: "cases", area: areaOf(item) }) }, areaOf(item));
    const operator = operatorOf(item);
    const support = operator && h("a", { href: runHref(run, { view: "operators", q: operator }) }, operator);
    return [
      h("h1", { class: "name" }, INDEX.cases[item]),
      h("p", { class: "muted" }, "Area: ", area, support && [" · Operator: ", support]),
      RUNS.length > 1 && h("div", { class: "controls" }, runPicker("Run", "run", run)),
      tests.sort((a, b) => isOther(a) - isOther(b) || passes(a) - passes(b)).map((test) => testSection(test, run)),
      source !== "" && section("source", "Source", h("pre", { tabindex: 0 }, source)),
    ];
  },
});
