// The matrix of cases by backends, with search and filters.

function hasOutcome(state, outcome) {
  if (outcome === "failing") return !alwaysPasses(state);
  if (outcome === "flaky") return state.flaky;
  return outcome === "pass" ? alwaysPasses(state) : state.outcome === outcome;
}

// The cases with a result that meets every filter at once.
function matchingCases(results, params) {
  const { q = "", outcome, area, stage, backend, cause, operator, direction } = Object.fromEntries(params);
  const found = searchFor(q);
  const matches = ({ item, state, ...result }) => {
    return (
      found(`${INDEX.cases[item]} ${operatorOf(item) ?? ""} ${state.signature}`) &&
      (!outcome || hasOutcome(state, outcome)) &&
      (!area || areaOf(item) === area) &&
      (!stage || state.stage === stage) &&
      (!backend || INDEX.backends[result.backend] === backend) &&
      (!operator || operatorOf(item) === operator) &&
      (!direction || directionOf(item) === direction) &&
      (!cause || state.signature === cause)
    );
  };
  return [...new Set(results.filter(matches).map(({ item }) => item))];
}

function matrix(data, items) {
  const cells = (item) => [
    [caseLink(item), h("span", { class: "muted area" }, areaOf(item))],
    ...data.backends.map((backend) => {
      const state = data.state(item, backend);
      return [chip(state), causeText(state)];
    }),
  ];
  const headings = ["Case", ...data.backends.map((backend) => INDEX.backends[backend])];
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
      const items = matchingCases(data.results, params);
      replace(
        count,
        `${number(items.length)} of ${plural(total, "case")}`,
        params.get("operator") && [" for ", h("code", {}, params.get("operator"))],
        params.get("direction") && `, ${params.get("direction")}`,
        params.get("cause") && [" with the cause ", h("code", {}, params.get("cause"))],
        items.length < total && [" · ", h("a", { href: runHref(run, { view: "cases" }) }, "Clear filters")],
      );
      replace(body, items.length > 0 && matrix(data, items));
    }

    const { search, filter } = liveFields(params, show);
    show();
    return [
      h("h1", {}, "Cases"),
      cutShortNotice(run),
      h(
        "div",
        { class: "controls", role: "search" },
        search("case, operator or cause"),
        filter("outcome", [["failing", "any failure"], ...INDEX.statuses.map((s) => [s, STATUS[s].word])]),
        filter("area", INDEX.areas),
        filter("stage", INDEX.stages),
        filter("backend", INDEX.backends),
        runPicker("Run", "run", run),
      ),
      count,
      body,
    ];
  },
});
