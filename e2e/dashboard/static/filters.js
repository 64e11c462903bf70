// Search and filters. A count that links to a list is made by the same tests that choose the list.

const alwaysPasses = (state) => state.status === "pass";
// A flaky test whose last attempt passed goes by one that did not.
const failing = (state) => (state.outcome === "pass" && state.attempts?.find(({ outcome }) => outcome !== "pass")) || state;
function causeKey(state) {
  const { outcome, stage, signature } = failing(state);
  return outcome === "pass" ? "flaky" : `${outcome}${stage ? ` at ${stage}` : ""}: ${signature}`;
}
// Unrelated bugs make the same places wrong, and one bug many. So a record of the fault comes first.
const faultKey = (state) => state.fault?.name ?? causeKey(state);

// The words of a text or of a name: ReflectPad2d_basic has reflect, pad, d and basic.
const wordsOf = (text) => (text.match(/\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+/gu) ?? []).map((word) => word.toLowerCase());

// A test for texts that hold every word of the query, or its stem as a word: "padding" finds Pad.
// Hyphens and underscores do not count, so reflect_pad finds ReflectPad.
function searchFor(query) {
  const plain = (text) => text.toLowerCase().replace(/[-_]/g, "");
  const terms = plain(query).split(/\s+/).filter(Boolean);
  const stemsOf = (term) => {
    const stem = term.replace(/(ing|ion|ed|es|s)$/, "");
    return stem === term || stem.length < 3 ? [] : [stem, `${stem}e`, stem.replace(/(.)\1$/, "$1")];
  };
  const tests = terms.map((term) => [term, stemsOf(term)]);
  return (text) => {
    const hasWord = (stems) => stems.length > 0 && wordsOf(text).some((word) => stems.includes(word));
    return tests.every(([term, stems]) => plain(text).includes(term) || hasWord(stems));
  };
}

const OUTCOME_GROUPS = new Map([
  ["failing", { word: "any failure", holds: (state) => !alwaysPasses(state) }],
  ["valid", { word: "any but invalid", holds: (state) => state.outcome !== "invalid" }],
]);

// A test for results that meet every filter of the URL at once.
function resultFilter(params) {
  const { q = "", outcome, area, stage, backend, cause, operator, direction, dtype } = Object.fromEntries(params);
  // A test as pytest names it: file.py::Case[backend]
  const [, name, named] = q.match(/^(?:.*::)?\s*([\w.-]+)\[(.+)\]\s*$/) ?? [];
  const isTest = INDEX.backends.includes(named);
  const found = searchFor(isTest ? name : q);
  const hasOutcome = OUTCOME_GROUPS.get(outcome)?.holds ?? ((state) => state.status === outcome);
  return ({ item, state, ...result }) =>
    (!outcome || hasOutcome(state)) &&
    (!area || areaOf(item) === area) &&
    (!stage || state.stage === stage) &&
    (!backend || INDEX.backends[result.backend] === backend) &&
    (!isTest || INDEX.backends[result.backend] === named) &&
    (!dtype || dtypeOf(item) === dtype) &&
    (!operator || operatorOf(item) === operator) &&
    (!direction || directionOf(item) === direction) &&
    (!cause || (!alwaysPasses(state) && faultKey(state) === cause)) &&
    (!q || found([INDEX.cases[item], operatorOf(item), state.signature, state.reason, state.fault?.name].join(" ")));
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
  function filter(name, options, unset = "any") {
    const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
    return picker(capital(name), name, params.get(name) ?? "", [["", unset], ...pairs], (v) => set(name, v));
  }
  return { search, filter };
}

// The fields for `resultFilter`.
function resultFields(params, show) {
  const { search, filter } = liveFields(params, show);
  const groups = [...OUTCOME_GROUPS].map(([name, { word }]) => [name, word]);
  return [
    search("case, operator, cause or reason"),
    filter("outcome", [...groups, ...INDEX.statuses.map((status) => [status, STATUS[status].word])]),
    filter("area", INDEX.areas),
    filter("stage", INDEX.stages),
    filter("backend", INDEX.backends),
  ];
}
