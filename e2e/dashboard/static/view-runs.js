// Every run of the history, and the badges.

function runCells(run) {
  const base = RUNS[run.base];
  const rate = (backend) =>
    totalOf(run, backend) ? percent(countOf(run, backend, "pass"), totalOf(run, backend)) : "–";
  const tally = `${plural(run.regressions, "regression")}, ${plural(run.fixes, "fix", "fixes")}`;
  const about = [run.tier, ...run.options, run.file].join(" · ");
  return [
    [runLink(run), run.flags.map((flag) => h("span", { class: "flag" }, flag)), h("div", { class: "muted" }, about)],
    base ? h(run.regressions ? "strong" : "span", { class: run.regressions > 0 && "wrong" }, tally) : "–",
    base ? versionList(...spansOf(run)) : run.toolchain.map((pair) => h("div", {}, pair.join(" "))),
    ...[...INDEX.backends.keys()].map(rate),
  ];
}

function badgeRow([path, message], backend) {
  const image = h("img", { src: path, alt: `${INDEX.backends[backend]}: ${message}` });
  return h("li", {}, image, copyable(new URL(path, location.href).href));
}

VIEWS.push({
  name: "runs",
  title: "Runs",
  tab: 6,
  render: () => [
    h("h1", {}, "Runs"),
    leftOutNotice(),
    table(["Started (UTC)", "Changes", "Toolchain", ...INDEX.backends], RUNS.toReversed(), runCells, {
      id: "runs",
      step: 30,
    }),
    section("badges", "Badges", h("ul", { class: "badges" }, INDEX.badges.map(badgeRow))),
  ],
});
