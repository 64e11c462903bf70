// Small parts that several views share.

// Each status has a sign and a word as well as a colour.
const STATUS = {
  pass: { sign: "✓", word: "pass" },
  mismatch: { sign: "≠", word: "wrong answer" },
  error: { sign: "⊘", word: "refused" },
  crash: { sign: "↯", word: "crash" },
  timeout: { sign: "◷", word: "timeout" },
  invalid: { sign: "?", word: "invalid case" },
  flaky: { sign: "~", word: "flaky" },
  absent: { sign: "–", word: "not run" },
};

function chip(state) {
  const status = state?.status ?? "absent";
  const { sign, word } = STATUS[status];
  return h(
    "span",
    { class: `chip ${status}` },
    h("span", { "aria-hidden": "true" }, `${sign} `),
    word,
    state?.flaky && status !== "flaky" && ", flaky",
  );
}

function causeText(state) {
  if (!state || state.outcome === "pass") return null;
  // The signature of a wrong answer is the list of places that are wrong.
  const where = state.outcome === "mismatch" ? "wrong" : state.stage;
  const label = where && h("span", { class: "muted" }, `${where}: `);
  return h("span", { class: "cause" }, label, h("code", {}, state.signature));
}

const runDate = (run) => run.started.slice(0, 16).replace("T", " ");
const runLink = (run) => h("a", { href: runHref(run), class: "date" }, runDate(run));
const caseLink = (item) => h("a", { href: caseHref(item), class: "name" }, INDEX.cases[item]);

function runFlags(run) {
  return [
    run.cutShort && "cut short",
    run.partial && "partial",
    run.faults > 0 && plural(run.faults, "harness error"),
  ].filter(Boolean);
}

const runLabel = (run) => [runDate(run), ...runFlags(run)].join(", ");
const notice = (...children) => h("div", { class: "notice" }, children);
const section = (id, title, ...body) => h("section", { id }, h("h2", {}, title), body);

function cutShortNotice(run) {
  if (!run.cutShort) return null;
  const ended = number(sum(run.counts.flat()));
  const planned = run.planned == null ? "" : ` of ${number(run.planned)}`;
  return notice(
    h("strong", {}, `The run of ${runDate(run)} was cut short`),
    ` after ${ended}${planned} results. Missing cases count neither as fixed nor as regressed.`,
  );
}

function versionList(base, run) {
  const changes = versionChanges(base, run);
  if (!changes.length) return h("span", { class: "muted" }, "same toolchain");
  const item = ([name, before, after]) =>
    h("li", {}, `${name} `, h("span", {}, `${before} → `, h("strong", {}, after)));
  return h("ul", { class: "versions" }, changes.map(item));
}

// Shows `step` items at first, and more at each press of a button.
function paged(items, render, container, step) {
  let shown = 0;
  const more = h("button", { type: "button", class: "more", onclick: () => extend(true) });
  function extend(pressed) {
    const added = items.slice(shown, shown + step).map(render);
    shown += added.length;
    fill(container, {}, added);
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown === items.length;
    if (pressed) added[0].querySelector("a")?.focus();
  }
  extend(false);
  return more;
}

// On a phone each row becomes a card, each cell beside the heading of its column.
function table(headings, items, cellsOf, { id, step = 100 } = {}) {
  const cell = (content, column) =>
    column === 0
      ? h("th", { scope: "row" }, content)
      : h("td", { "data-label": headings[column] }, h("div", {}, content));
  const body = h("tbody");
  const more = paged(items, (item) => h("tr", {}, cellsOf(item).map(cell)), body, step);
  const head = h("thead", {}, h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text))));
  const grid = h("table", { id }, head, body);
  return [h("div", { class: "scroll" }, grid), more];
}

// A labelled menu of [value, text]. A value from the URL that is not among them is shown as it is.
function picker(label, name, value, options, onchange) {
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value]];
  const option = ([known, text]) => h("option", { value: known, selected: known === value }, text);
  const id = `pick-${name}`;
  const menu = h("select", { id, onchange: () => onchange(menu.value) }, all.map(option));
  return h("div", { class: "field" }, h("label", { for: id }, label), menu);
}

// Fields that keep their value in the URL and call `show`. They stay as they are while the reader
// types, and Back leaves the view instead of undoing each letter.
function liveFields(params, show) {
  function set(name, value) {
    params.set(name, value);
    history.replaceState(null, "", href(Object.fromEntries(params)));
    show();
  }
  function search(placeholder) {
    const oninput = (event) => set("q", event.target.value);
    const input = h("input", { id: "search", type: "search", value: params.get("q"), placeholder, oninput });
    return h("div", { class: "field wide" }, h("label", { for: "search" }, "Search"), input);
  }
  // An option is a value, or [value, text].
  function filter(name, options) {
    const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
    return picker(capital(name), name, params.get(name) ?? "", [["", "any"], ...pairs], (v) => set(name, v));
  }
  return { search, filter };
}

// A test for texts that hold every word of the query.
function searchFor(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

function runPicker(label, name, run) {
  const options = RUNS.map((run) => [run.id, runLabel(run)]).reverse();
  return picker(label, name, run.id, options, (id) => location.assign(hrefWith({ [name]: id })));
}

function copyable(text) {
  const code = h("code", {}, text);
  const button = h("button", { type: "button", "aria-live": "polite", onclick: copy }, "Copy");
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // Pages served over plain HTTP have no clipboard.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
  }
  return h("div", { class: "copyable" }, code, button);
}

// The failures of a run by cause, the one that blocks the most cases first.
function causeTable(run, results, step) {
  const failures = results.filter(({ state }) => state.outcome !== "pass");
  const causes = groupBy(failures, ({ state }) => causeKey(state))
    .map((group) => ({ group, items: [...new Set(group.map(({ item }) => item))] }))
    .sort((a, b) => b.items.length - a.items.length);
  if (!causes.length) return h("p", { class: "muted" }, "No failures.");
  const cells = ({ group, items }) => {
    const { outcome, stage, signature } = group[0].state;
    const link = runHref(run, { view: "cases", outcome, stage, cause: signature });
    const backends = new Set(group.map(({ backend }) => INDEX.backends[backend]));
    return [
      causeText(group[0].state),
      h("a", { href: link, class: "date" }, plural(items.length, "case")),
      chip({ status: outcome }),
      [...backends].sort().map((name) => h("div", {}, name)),
      caseLink(items[0]),
    ];
  };
  const headings = ["Cause", "Blocks", "Outcome", "Backends", "Example"];
  return table(headings, causes, cells, { id: "causes", step });
}
