// Lists of changed tests, grouped by cause, worst first.

const isRegression = ({ kind }) => kind.regression;
const isFix = ({ kind }) => kind === KINDS.FIXED;

function changeHeadline(changes) {
  const [regressions, fixes] = [isRegression, isFix].map((test) => changes.filter(test).length);
  const first = regressions ? plural(regressions, "regression") : "No regressions";
  return fixes ? `${first}, ${plural(fixes, "fix", "fixes")}` : first;
}

// A fix is known by the failure that it ended.
const failureOf = (change) => (isFix(change) ? change.before : change.after);

// `span` is the { base, run } that the page already names; a group from other runs names its own.
function changeGroup(group, span) {
  const { kind, backend, before, after, base, run } = group[0];
  const cases = h("ul", { class: "cases" });
  const more = paged(group, ({ item }) => h("li", {}, caseLink(item)), cases, 8);
  const elsewhere = base && (base !== span?.base || run !== span?.run);
  return h(
    "li",
    {},
    h(
      "div",
      { class: "transition" },
      h("strong", {}, capital(kind.title)),
      h("span", { class: "muted" }, `on ${INDEX.backends[backend]}`),
      h("span", {}, chip(before), " → ", chip(after)),
    ),
    cases,
    more,
    causeText(failureOf(group[0])),
    elsewhere &&
      h(
        "div",
        { class: "since" },
        h("span", {}, "Between ", runLink(base), " and ", runLink(run), ":"),
        versionList(base, run),
      ),
  );
}

function changeList(changes, span, step = 5) {
  const groups = groupBy(changes, (change) => [
    change.kind.name,
    change.backend,
    change.base?.at,
    change.run.at,
    [change.before, change.after].map((state) => [state?.status, state?.flaky]),
    failureOf(change) && causeKey(failureOf(change)),
  ]).sort((a, b) => b[0].run.at - a[0].run.at || a[0].kind.rank - b[0].kind.rank || b.length - a.length);
  const list = h("ul", { class: "changes" });
  return [list, paged(groups, (group) => changeGroup(group, span), list, step)];
}

function changeSections(changes, span) {
  const part = (id, title, chosen) =>
    chosen.length > 0 && section(id, `${title} (${number(chosen.length)})`, changeList(chosen, span));
  const others = changes.filter((change) => !isRegression(change) && !isFix(change));
  return h(
    "div",
    { id: "changes" },
    h(
      "div",
      { class: "columns" },
      part("regressions", "Regressions", changes.filter(isRegression)),
      part("fixes", "Fixes", changes.filter(isFix)),
    ),
    others.length > 0 &&
      h(
        "details",
        { id: "other-changes" },
        h("summary", {}, plural(others.length, "other change")),
        changeList(others, span),
      ),
  );
}

// The verdict, with the change of toolchain beside it. `tone` is good, bad, unsure or plain.
function verdictBanner(tone, headline, detail, aside) {
  return h(
    "div",
    { id: "verdict", class: `verdict ${tone}` },
    h("div", {}, h("h1", {}, headline), h("p", {}, detail)),
    h("div", { id: "toolchain" }, aside),
  );
}

// A run that is not whole is never shown as good.
function changeBanner(changes, base, run, doubts, detail) {
  const regressed = changes.some(isRegression);
  const tone = regressed ? "bad" : doubts.length ? "unsure" : "good";
  const headline = changeHeadline(changes) + (doubts.length ? ` (${doubts.join(", ")})` : "");
  const aside = [h("h2", {}, "Toolchain change"), versionList(base, run)];
  return verdictBanner(tone, headline, detail, aside);
}
