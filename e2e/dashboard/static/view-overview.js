// The first page: what broke, since when, and under which change of toolchain.

function ageNotice(run) {
  const days = Math.floor((Date.now() - Date.parse(run.started)) / 86_400_000);
  if (run !== LATEST) return notice("This is an earlier run. The latest is ", runLink(LATEST), ".");
  return days >= 2 && RUNS.length > 1 && notice(`The latest run is ${plural(days, "day")} old.`);
}

function leftOutNotice() {
  const files = h("ul", {}, INDEX.leftOut.map((message) => h("li", {}, h("code", {}, message))));
  const title = h("strong", {}, `${plural(INDEX.leftOut.length, "file")} left out of the history`);
  const details = h("details", { id: "left-out", open: INDEX.leftOut.length <= 3 });
  return INDEX.leftOut.length > 0 && notice(fill(details, {}, [h("summary", {}, title), files]));
}

// `rows` are the first of `total` tests that have no result, each with its message.
function absenceNotice(id, total, noun, rows) {
  const row = ([name, backend, message]) => [h("code", {}, `${name}[${backend}]`), h("pre", {}, message)];
  const summary = [h("strong", {}, plural(total, noun)), ", with no result"];
  const rest = total > rows.length && h("p", {}, `The results file has ${number(total - rows.length)} more.`);
  return total > 0 && notice(folded(id, summary, rows.map(row), rest));
}

function overviewBanner(run, { changes, standing, results }) {
  const about = `${run.tier} tier, ${plural(results.length, "result")}`;
  const base = RUNS[run.base];
  const onclick = () => jumpTo(document.getElementById("standing"));
  const label = `${plural(standing.length, "earlier regression")} not yet fixed`;
  const earlier = standing.length > 0 && [" ", h("button", { type: "button", class: "link", onclick }, label)];
  if (base) {
    const detail = [`in the run of ${runDate(run)} UTC (${about}), since `, runLink(base), earlier];
    return changeBanner(run.tone, changes, run.labels, detail, spansOf(run));
  }
  const count = (status) => results.filter(({ state }) => state.status === status).length;
  const passes = `${number(count("pass"))} of ${number(results.length)} pass`;
  const version = ([name, value]) => h("li", {}, `${name} `, h("strong", {}, value));
  return verdictBanner(
    run.tone === "good" ? "plain" : run.tone,
    `${passes}, ${plural(count("mismatch"), "wrong answer")}`,
    [`in the run of ${runDate(run)} UTC (${[about, ...run.labels].join(", ")}). No earlier run has these cases.`, earlier],
    [h("h2", {}, "Toolchain"), h("ul", { class: "versions" }, run.toolchain.map(version))],
  );
}

function rateBar(count) {
  const part = (status) =>
    count(status) > 0 && h("span", { class: status, style: `flex: ${count(status)}` });
  return h("span", { class: "bar", "aria-hidden": "true" }, INDEX.statuses.map(part));
}

function backendTable(run) {
  const cells = (backend) => {
    const name = INDEX.backends[backend];
    const [count, total] = [(status) => countOf(run, backend, status), totalOf(run, backend)];
    if (!total) {
      const last = RUNS.findLast((other) => totalOf(other, backend));
      return [name, h("span", { class: "muted" }, "no results in this run"), last && ["Last results: ", runLink(last)]];
    }
    const link = (outcome, ...text) =>
      h("a", { href: runHref(run, { view: "cases", backend: name, outcome }) }, text);
    const failure = (status) =>
      status !== "pass" && count(status) > 0 && link(status, `${number(count(status))} `, chip({ status }));
    return [
      link("", name),
      h(
        "div",
        { class: "rate" },
        h("strong", {}, percent(count("pass"), total)),
        rateBar(count),
        h("span", { class: "muted" }, `${number(count("pass"))}/${number(total)}`),
      ),
      h("div", { class: "tally" }, INDEX.statuses.map(failure)),
    ];
  };
  return table(["Backend", "Pass rate", "Failures"], [...INDEX.backends.keys()], cells, { key: "backends" });
}

function areaTable(run, { results, backends }) {
  const areas = groupBy(results, ({ item }) => areaOf(item));
  areas.sort((a, b) => INDEX.areaOf[a[0].item] - INDEX.areaOf[b[0].item]);
  const cells = (group) => {
    const area = areaOf(group[0].item);
    const rate = (backend) => {
      const own = group.filter((result) => result.backend === backend);
      if (!own.length) return chip();
      const count = (status) => own.filter(({ state }) => state.status === status).length;
      const link = (outcome, ...text) =>
        h("a", { href: runHref(run, { view: "cases", area, backend: INDEX.backends[backend], outcome }) }, text);
      return h(
        "div",
        { class: "rate" },
        h("strong", {}, percent(count("pass"), own.length)),
        rateBar(count),
        h("span", { class: "muted" }, link("pass", number(count("pass"))), "/", link("", number(own.length))),
        h("span", { class: "wrong" }, count("mismatch") > 0 && link("mismatch", `≠ ${number(count("mismatch"))} wrong`)),
      );
    };
    return [h("a", { href: runHref(run, { view: "cases", area }) }, area), ...backends.map(rate)];
  };
  return table(["Area", ...backends.map((backend) => INDEX.backends[backend])], areas, cells, { key: "areas" });
}

function trendCharts() {
  const series = (valueOf) =>
    INDEX.backends.map((name, backend) => ({
      name,
      values: RUNS.map((run) => (totalOf(run, backend) ? valueOf(run, backend) : null)),
    }));
  // A rate over other cases than usual is no part of the trend.
  const scopes = groupBy(RUNS.toReversed(), (run) => [run.tier, run.partial && run.selection]);
  const usual = new Set(scopes.sort((a, b) => b.length - a.length)[0]);
  const apart = (run) => run.cutShort || !usual.has(run);
  const rate = (run, backend) => (100 * countOf(run, backend, "pass")) / totalOf(run, backend);
  const wrong = (run, backend) => countOf(run, backend, "mismatch");
  return h(
    "div",
    { id: "trend", class: "columns" },
    chart("Pass rate", series(rate), { format: (value) => percent(value, 100), most: 100, apart }),
    chart("Wrong answers", series(wrong), { format: number, least: 0, apart }),
  );
}

VIEWS.push({
  name: "overview",
  title: "Overview",
  tab: 1,
  async render(params) {
    const run = runNamed(params.get("run"));
    const data = await loadRun(run);
    const standing = `Earlier regressions, not yet fixed (${number(data.standing.length)})`;
    return [
      ageNotice(run),
      leftOutNotice(),
      overviewBanner(run, data),
      cutShortNotice(run),
      run.doubts.map(doubtNotice),
      absenceNotice("faults", run.faults, "harness error", data.faults),
      absenceNotice("skips", run.skips, "skipped test", data.skips),
      changeSections(data.changes, { base: RUNS[run.base], run }),
      section("backends", "Backends", backendTable(run)),
      RUNS.length > 1 && trendCharts(),
      section("areas", "Areas", areaTable(run, data)),
      data.standing.length > 0 && section("standing", standing, changeList("standing", data.standing, { run })),
      section("top-causes", "Causes that block the most cases", causeTable(run, data.results, 5)),
    ];
  },
});
