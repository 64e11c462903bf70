// One case: on each backend, how it ends now, since when, and how it ended before.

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
  if (!bad) return [["Passing since", runLink(good.runs[0])]];
  const from = (before, run) => [runLink(run), " ", versionList(before.runs.at(-1), run)];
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
  const flips = stretches.filter(
    ({ runs }, i) => i > 0 && !versionChanges(stretches[i - 1].runs.at(-1), runs[0]).length,
  ).length;
  const unexplained = flips ? `; changed ${plural(flips, "time")} with no change of toolchain` : "";
  return `flaky in ${number(flaky)} of ${plural(runsIn(stretches), "run")}${unexplained}`;
}

function diagnostic(ending) {
  const attempt = (cause) => h("li", {}, chip({ status: cause.outcome }), " ", causeText(cause));
  const cells = ([call, what, name, detail]) => [h("code", {}, name), what, `${call}`, detail];
  return [
    ending.attempts && h("ol", { class: "attempts", "aria-label": "Attempts" }, ending.attempts.map(attempt)),
    ending.message !== "" && h("pre", { class: "diagnostic", tabindex: 0 }, ending.message),
    ending.mismatches.length > 0 &&
      table(["Wrong value", "Kind", "After call", "Difference"], ending.mismatches, cells, { step: 6 }),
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

function historyTable(stretches) {
  const cells = (i) => {
    const { ending, runs } = stretches[i];
    const earlier = ending !== stretches.at(-1).ending && (ending.message || ending.mismatches.length > 0);
    const summary = h("summary", {}, `Diagnostic of ${runDate(RUNS[ending.run])}`);
    return [
      runLink(runs[0]),
      number(runs.length),
      [chip(ending), " ", causeText(ending), earlier && h("details", {}, summary, diagnostic(ending))],
      i > 0 ? versionList(stretches[i - 1].runs.at(-1), runs[0]) : "–",
    ];
  };
  const headings = ["From", "Runs", "Outcome", "Toolchain change"];
  return table(headings, [...stretches.keys()].reverse(), cells, { step: 10 });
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

function testSection({ backend, timeline, measures }) {
  const stretches = stretchesOf(timeline);
  const { ending, runs } = stretches.at(-1);
  const facts = [
    runs.at(-1) !== LATEST && ["Last run", [runLink(runs.at(-1)), " (not in the latest run)"]],
    ending.outcome !== "pass" && ["Cause", causeText(ending)],
    ...sinceWhen(stretches),
    ["Flakiness", flakiness(stretches)],
    (ending.verdict !== "expected" || ending.reason) && [
      "Expectations",
      [ending.verdict, ending.reason].filter(Boolean).join(": "),
    ],
    ending.help.length > 0 && ["Harness help", ending.help.join(", ")],
    ["Rerun", copyable(ending.rerun)],
  ];
  return h(
    "section",
    { class: "test" },
    h("h2", {}, INDEX.backends[backend], " ", chip(ending)),
    h("dl", {}, facts.filter(Boolean).map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)])),
    diagnostic(ending),
    h("h3", {}, "History"),
    historyStrip(timeline),
    historyTable(stretches),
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
    const passes = ({ timeline }) => alwaysPasses(timeline.findLast(Boolean));
    const area = h("a", { href: href({ view: "cases", area: areaOf(item) }) }, areaOf(item));
    const operator = operatorOf(item);
    const support = operator && h("a", { href: href({ view: "operators", q: operator }) }, operator);
    return [
      h("h1", { class: "name" }, INDEX.cases[item]),
      h("p", { class: "muted" }, "Area: ", area, support && [" · Operator: ", support]),
      tests.sort((a, b) => passes(a) - passes(b)).map(testSection),
      source !== "" && section("source", "Source", h("pre", { tabindex: 0 }, source)),
    ];
  },
});
