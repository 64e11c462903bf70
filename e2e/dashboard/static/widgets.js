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
  skipped: { sign: "–", word: "skipped" },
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
  return h("span", { class: "cause" }, label, state.signature ? h("code", {}, state.signature) : "no message");
}

// The expectations' sentences mark code with backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

function faultText(fault) {
  if (!fault) return null;
  const since = fault.first_bad_release ? `first bad release ${fault.first_bad_release}` : fault.seen_in && `already in ${fault.seen_in}`;
  const facts = [fault.component, since].filter(Boolean).join("; ");
  const report = /^https?:\/\//.test(fault.link) && [" ", h("a", { href: fault.link, rel: "noreferrer" }, "upstream report")];
  return h("span", { class: "cause" }, h("code", {}, fault.name), " ", prose(fault.summary), h("div", { class: "muted" }, facts, report));
}

const runDate = (run) => run.started.slice(0, 16).replace("T", " ");
const runLink = (run) => h("a", { href: runHref(run), class: "date" }, runDate(run));
const caseLink = (item, run, backend) => h("a", { href: caseHref(item, run, backend), class: "name" }, INDEX.cases[item]);

const runLabel = (run) => [runDate(run), ...run.flags].join(", ");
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

// The changes of toolchain within some pairs of runs.
function versionList(...spans) {
  const all = spans.flatMap(([base, run]) => versionChanges(base, run));
  if (!all.length) return h("span", { class: "muted" }, "same toolchain");
  const item = ([[name, before, after]]) =>
    h("li", {}, `${name} `, h("span", {}, `${before} → `, h("strong", {}, after)));
  return h("ul", { class: "versions" }, groupBy(all, (change) => change).map(item));
}

// On a phone each row becomes a card, each cell beside the heading of its column.
function table(headings, items, cellsOf, { id, key = id, step = 100 } = {}) {
  const cell = (content, column) =>
    column === 0
      ? h("th", { scope: "row" }, content)
      : h("td", { "data-label": headings[column] }, h("div", {}, content));
  const body = h("tbody");
  const more = paged(key, items, (item) => h("tr", {}, cellsOf(item).map(cell)), body, step);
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

// The packages whose version tells some runs of the history apart; all, if none does.
const TELLING = (() => {
  const packages = groupBy(RUNS.flatMap((run) => run.toolchain), ([name]) => name);
  const varying = packages.filter((pairs) => new Set(pairs.map(([, version]) => version)).size > 1);
  return new Set((varying.length ? varying : packages).map(([[name]]) => name));
})();

// `kept` goes into the URL too, so that a default does not move with this choice.
function runPicker(label, name, run, kept = {}) {
  const versions = ({ toolchain }) => toolchain.filter(([tool]) => TELLING.has(tool)).map((pair) => pair.join(" "));
  const options = RUNS.map((run) => [run.id, [runLabel(run), ...versions(run)].join(" · ")]).reverse();
  const field = picker(label, name, run.id, options, (id) => location.assign(hrefWith({ ...kept, [name]: id })));
  field.classList.add("run");
  return field;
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
function causeTable(run, results, step, backend) {
  if (!results.length) return h("p", { class: "muted" }, `This run has no results${backend ? ` for ${backend}` : ""}.`);
  const failures = results.filter(({ state }) => !alwaysPasses(state));
  const causes = groupBy(failures, ({ state }) => faultKey(state))
    .map((group) => ({ group, items: [...new Set(group.map(({ item }) => item))] }))
    .sort((a, b) => b.items.length - a.items.length);
  if (!causes.length) return h("p", { class: "muted" }, "No failures.");
  const cells = ({ group, items }) => {
    const { status, outcome, fault } = group[0].state;
    const smallest = items.find((item) => INDEX.cases[item] === fault?.case) ?? items[0];
    const link = runHref(run, { view: "cases", cause: faultKey(group[0].state), backend });
    const backends = new Set(group.map(({ backend }) => INDEX.backends[backend]));
    return [
      faultText(fault) ?? causeText(failing(group[0].state)) ?? "flaky, with no cause recorded",
      h("a", { href: link, class: "date" }, plural(items.length, "case")),
      chip({ status: outcome === "pass" ? status : outcome }),
      [...backends].sort().map((name) => h("div", {}, name)),
      caseLink(smallest, run, backend),
    ];
  };
  const headings = ["Cause", "Blocks", "Outcome", "Backends", "Example"];
  return table(headings, causes, cells, { id: "causes", step });
}
