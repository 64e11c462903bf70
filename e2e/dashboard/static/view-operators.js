// The support table: each operator on each backend, forward and backward.

const SUPPORT = { passes: "pass", refused: "error", wrong: "mismatch" };

// The columns that a run has cells in, and its rows as { operator, cells }.
async function loadSupport(run) {
  const rows = await loadChunk(INDEX.operatorChunks[run.at]);
  const columns = INDEX.backends
    .flatMap((backend) => INDEX.directions.map((direction) => ({ backend, direction })))
    .map((column, at) => ({ ...column, at }))
    .filter(({ at }) => rows.some((row) => row[at + 1]));
  const cell = ([status, passes, refused, wrong]) => ({ status, counts: { passes, refused, wrong } });
  return {
    columns,
    rows: rows.map(([operator, ...cells]) => ({
      operator: INDEX.operators[operator],
      cells: cells.map((values) => values && cell(values)),
    })),
  };
}

// The same table for one backend, with a column for each dtype.
function supportByDtype({ results }, backend, direction) {
  const own = results.filter(
    ({ item, state, ...result }) =>
      dtypeOf(item) && INDEX.backends[result.backend] === backend && state.outcome !== "invalid" && (!direction || directionOf(item) === direction),
  );
  const dtypes = new Set(own.map(({ item }) => dtypeOf(item)));
  const columns = INDEX.dtypes.filter((dtype) => dtypes.has(dtype)).map((dtype, at) => ({ backend, direction, dtype, at }));
  const cell = (group) => {
    const count = (outcome) => group.filter(({ state }) => state.outcome === outcome).length;
    const [passes, wrong] = [count("pass"), count("mismatch")];
    const counts = { passes, refused: group.length - passes - wrong, wrong };
    return group.length ? { status: Object.keys(counts).findLast((status) => counts[status]), counts } : null;
  };
  const row = (group) => ({
    operator: operatorOf(group[0].item),
    cells: columns.map(({ dtype }) => cell(group.filter(({ item }) => dtypeOf(item) === dtype))),
  });
  own.sort((a, b) => INDEX.operatorOf[a.item] - INDEX.operatorOf[b.item]);
  return { columns, rows: groupBy(own, ({ item }) => operatorOf(item)).map(row) };
}

function supportTable(run, columns, rows) {
  const cells = ({ operator, cells }) => {
    const link = (filters, ...text) => h("a", { href: runHref(run, { view: "cases", operator, ...filters }) }, text);
    const support = ({ at, backend, direction, dtype }) => {
      if (!cells[at]) return h("span", { class: "muted" }, "no case");
      const { status, counts } = cells[at];
      const total = sum(Object.values(counts));
      const share = counts[status] < total && h("span", { class: "muted" }, ` ${counts[status]}/${total}`);
      return link({ backend, direction, dtype, outcome: "valid" }, chip({ status: SUPPORT[status] }), share);
    };
    return [link({}, h("code", {}, operator)), ...columns.map(support)];
  };
  const headings = ["Operator", ...columns.map(({ backend, direction, dtype }) => dtype ?? `${backend} ${direction}`)];
  return table(headings, rows, cells, { id: "operators", step: 200 });
}

function supportTotals(run, columns, rows) {
  const cells = ({ at, backend, direction }) => {
    const total = (status) => {
      const count = rows.filter(({ cells }) => cells[at]?.status === status).length;
      const link = runHref(run, { view: "operators", backend, direction, status });
      return count > 0 && h("a", { href: link }, `${number(count)} `, chip({ status: SUPPORT[status] }));
    };
    return [`${backend} ${direction}`, h("div", { class: "tally" }, Object.keys(SUPPORT).map(total))];
  };
  return table(["Backend", "Operators"], columns, cells, { id: "operator-totals" });
}

VIEWS.push({
  name: "operators",
  title: "Operators",
  tab: 4,
  async render(params) {
    const hasTable = (run) => INDEX.operatorChunks[run.at];
    const run = runNamed(params.get("run"), RUNS.findLast(hasTable) ?? LATEST);
    const title = h("h1", {}, "Operators");
    if (!hasTable(run)) {
      const advice = h("p", {}, "This run has no operator cases. ", h("code", {}, "--tier full"), " has them.");
      return [title, advice, h("div", { class: "controls" }, runPicker("Run", "run", run))];
    }
    const [whole, data] = await Promise.all([loadSupport(run), loadRun(run)]);
    const [count, body] = [h("p", { id: "count", role: "status" }), h("div")];

    function show() {
      const { q = "", status, backend, direction, columns: by } = Object.fromEntries(params);
      const only = by === "dtypes" && (backend || whole.columns[0].backend);
      const { columns, rows } = only ? supportByDtype(data, only, direction) : whole;
      const found = searchFor(q);
      const shown = columns.filter(
        (column) => (!backend || column.backend === backend) && (!direction || column.direction === direction),
      );
      const meets = (cell) => cell && (!status || cell.status === status);
      const chosen = rows.filter(({ operator, cells }) => found(operator) && shown.some(({ at }) => meets(cells[at])));
      replace(count, `${number(chosen.length)} of ${plural(rows.length, "operator")}`, only && ` on ${only}`);
      replace(body, chosen.length > 0 && supportTable(run, shown, chosen));
    }

    const { search, filter } = liveFields(params, show);
    show();
    return [
      title,
      h("p", { class: "muted" }, "A cell shows the worst of its cases. A crash or a timeout counts as refused."),
      INDEX.supportCaveat !== "" && h("p", { class: "muted" }, INDEX.supportCaveat),
      cutShortNotice(run),
      supportTotals(run, whole.columns, whole.rows),
      h(
        "div",
        { class: "controls", role: "search" },
        search("operator"),
        filter("status", Object.entries(SUPPORT).map(([name, status]) => [name, STATUS[status].word])),
        filter("backend", INDEX.backends),
        filter("direction", INDEX.directions),
        filter("columns", ["dtypes"], "backends"),
        runPicker("Run", "run", run),
      ),
      count,
      body,
    ];
  },
});
