// The matrix of cases by backends, with search and filters.

// The `chosen` backend comes first.
function matrix(run, data, items, chosen) {
  const isOther = (backend) => INDEX.backends[backend] !== chosen;
  const backends = data.backends.toSorted((a, b) => isOther(a) - isOther(b));
  const cells = (item) => [
    [caseLink(item, run, chosen), h("span", { class: "muted area" }, areaOf(item))],
    ...backends.map((backend) => {
      const state = data.state(item, backend);
      const skipped = !state && data.absence(item, backend) === "skipped";
      return [chip(skipped ? { status: "skipped" } : state), causeText(state)];
    }),
  ];
  const headings = ["Case", ...backends.map((backend) => INDEX.backends[backend])];
  return table(headings, items, cells, { id: "matrix", step: 200 });
}

VIEWS.push({
  name: "cases",
  title: "Cases",
  tab: 2,
  async render(params) {
    const run = runNamed(params.get("run"));
    const data = await loadRun(run);
    const total = new Set(data.results.map(({ item }) => item)).size;
    const [count, body] = [h("p", { id: "count", role: "status" }), h("div")];

    function show() {
      const items = [...new Set(data.results.filter(resultFilter(params)).map(({ item }) => item))];
      replace(
        count,
        `${number(items.length)} of ${plural(total, "case")}`,
        params.get("operator") && [" for ", h("code", {}, params.get("operator"))],
        params.get("direction") && `, ${params.get("direction")}`,
        params.get("dtype") && ` in ${params.get("dtype")}`,
        params.get("cause") && [" with the cause ", h("code", {}, params.get("cause"))],
        items.length < total && [" · ", h("a", { href: runHref(run, { view: "cases" }) }, "Clear filters")],
      );
      replace(body, items.length > 0 && matrix(run, data, items, params.get("backend")));
    }

    show();
    return [
      h("h1", {}, "Cases"),
      cutShortNotice(run),
      h("div", { class: "controls", role: "search" }, resultFields(params, show), runPicker("Run", "run", run)),
      count,
      body,
    ];
  },
});
