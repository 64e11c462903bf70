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
      runPicker("Base", "base", base),
      runPicker("Candidate", "run", run),
      h("a", { href: compareHref(run, base) }, "Swap"),
    );
    if (base === run) {
      const advice = RUNS.length > 1 ? "Choose two different runs." : "The history has only one run.";
      return [controls, verdictBanner("plain", "Nothing to compare", advice)];
    }
    const { changes, common, unmatched } = await compareRuns(base, run);
    const rest = unmatched ? `; ${number(unmatched)} ran on one side only and are not counted` : "";
    const detail = ["from ", runLink(base), " to ", runLink(run), `, ${plural(common, "test")} in common${rest}`];
    const doubts = [...runFlags(run), ...runFlags(base).map((flag) => `base: ${flag}`)];
    return [
      controls,
      common
        ? changeBanner(changes, base, run, doubts, detail)
        : verdictBanner("unsure", "No test in common", detail),
      cutShortNotice(base),
      cutShortNotice(run),
      common > 0 && changeSections(changes, { base, run }),
    ];
  },
});
