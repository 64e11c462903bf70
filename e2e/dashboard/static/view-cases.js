// The matrix of cases by backends, with search and filters.

function hasOutcome(state, outcome) {
  if (outcome === "failing") return !alwaysPasses(state);
  if (outcome === "flaky") return state.flaky;
  return outcome === "pass" ? alwaysPasses(state) : state.outcome === outcome;
}

// The cases with a result that meets every filter at once.
function matchingCases(results, params) {
  const { q = "", outcome, area, stage, backend, cause } = Object.fromEntries(params);
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = ({ item, state, ...result }) => {
    const text = `${INDEX.cases[item]} ${state.signature}`.toLowerCase();
    return (
      words.every((word) => text.includes(word)) &&
      (!outcome || hasOutcome(state, outcome)) &&
      (!area || areaOf(item) === area) &&
      (!stage || state.stage === stage) &&
      (!backend || INDEX.backends[result.backend] === backend) &&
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
        params.get("cause") && [" with the cause ", h("code", {}, params.get("cause"))],
        items.length < total && [" · ", h("a", { href: runHref(run, { view: "cases" }) }, "Clear filters")],
      );
      replace(body, items.length > 0 && matrix(data, items));
    }

    // The fields stay as they are, and Back leaves the view instead of undoing each letter.
    function set(name, value) {
      params.set(name, value);
      history.replaceState(null, "", href(Object.fromEntries(params)));
      show();
    }

    const filter = (name, options) =>
      picker(capital(name), name, params.get(name) ?? "", [["", "any"], ...options], (v) => set(name, v));
    const plain = (values) => values.map((value) => [value, value]);
    const search = h("input", {
      id: "search",
      type: "search",
      value: params.get("q"),
      placeholder: "case or cause",
      oninput: () => set("q", search.value),
    });
    show();
    return [
      h("h1", {}, "Cases"),
      cutShortNotice(run),
      h(
        "div",
        { class: "controls", role: "search" },
        h("div", { class: "field wide" }, h("label", { for: "search" }, "Search"), search),
        filter("outcome", [["failing", "any failure"], ...INDEX.statuses.map((s) => [s, STATUS[s].word])]),
        filter("area", plain(INDEX.areas)),
        filter("stage", plain(INDEX.stages)),
        filter("backend", plain(INDEX.backends)),
        runPicker("Run", "run", run),
      ),
      count,
      body,
    ];
  },
});
