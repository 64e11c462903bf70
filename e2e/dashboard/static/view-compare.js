// Any two runs, side by side.

VIEWS.push({
  name: "compare",
  title: "Compare",
  tab: 5,
  async render(params) {
    const run = runNamed(params.get("run"));
    const base = runNamed(params.get("base"), RUNS[run.base] ?? RUNS[0]);
    const controls = h(
      "div",
      { class: "controls" },
      runPicker("Base", "base", base, { run: run.id }),
      runPicker("Candidate", "run", run, { base: base.id }),
      h("a", { href: compareHref(run, base), onclick: swap }, "Swap"),
    );
    // The filters change the URL in place, so the link is renewed as it is followed.
    function swap({ currentTarget }) {
      currentTarget.href = hrefWith({ base: run.id, run: base.id });
    }
    if (base === run) {
      const advice = RUNS.length > 1 ? "Choose two different runs." : "The history has only one run.";
      return [controls, verdictBanner("plain", "Nothing to compare", advice)];
    }
    const { changes, common, bothFail, decision, tone, doubt } = await compareRuns(base, run);
    const detail = [
      ["from ", runLink(base), " to ", runLink(run), `, ${plural(common, "test")} in common. `],
      [h("code", {}, "e2e diff"), " says ", h("strong", { id: "decision" }, decision), "."],
    ];
    const labels = [...run.flags, ...base.flags.map((flag) => `base: ${flag}`), ...(doubt ? [doubt[0]] : [])];
    const stale = [base, run].some((each) => each.labels.includes(INDEX.laterRun));
    if (stale) labels.push(INDEX.laterRun);
    const leftOut = [
      ["Left out: changes in compile time and in the rounding error of a pass, which ", h("code", {}, "e2e diff"), " lists"],
      bothFail > 0 && `, and whatever lies behind the failure in ${plural(bothFail, "test")} failing on both sides`,
      ".",
    ];
    const [count, body] = [h("p", { id: "count", role: "status" }), h("div")];

    function show() {
      const matches = resultFilter(params);
      const statesOf = (change) => [change.after, subjectOf(change)].filter(Boolean);
      const chosen = changes.filter((change) => statesOf(change).some((state) => matches({ ...change, state })));
      const clear = chosen.length < changes.length && [" · ", h("a", { href: compareHref(base, run) }, "Clear filters")];
      replace(count, `${number(chosen.length)} of ${plural(changes.length, "change")}`, clear);
      replace(body, changeSections(chosen, { base, run }));
    }

    show();
    return [
      controls,
      common
        ? changeBanner(stale && tone === "good" ? "unsure" : tone, changes, labels, detail, [[base, run]])
        : verdictBanner("unsure", "No test in common", detail),
      leftOutNotice(),
      h("p", { id: "not-compared", class: "muted" }, leftOut),
      cutShortNotice(base),
      cutShortNotice(run),
      common > 0 && doubt && doubtNotice(doubt[1]),
      changes.length > 0 && [h("div", { class: "controls", role: "search" }, resultFields(params, show)), count, body],
    ];
  },
});
