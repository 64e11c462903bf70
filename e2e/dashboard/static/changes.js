// Lists of changed tests, grouped by cause, worst first.

const isRegression = ({ kind }) => kind.regression;
const isFix = ({ kind }) => kind === KINDS.FIXED;

function changeHeadline(changes) {
  const [regressions, fixes] = [isRegression, isFix].map((test) => changes.filter(test).length);
  const first = regressions ? plural(regressions, "regression") : "No regressions";
  return fixes ? `${first}, ${plural(fixes, "fix", "fixes")}` : first;
}

// A fix is known by the failure that it ended, and a test that is gone by its last result.
const failureOf = (change) => (isFix(change) ? change.before : change.after);
const subjectOf = (change) => failureOf(change) ?? change.before;

function howMuchWorse({ before, after, errors }) {
  const words = ({ severity }, error) => severity + (error ? `, error ${Number(error.toPrecision(2))}` : "");
  return h("span", { class: "muted" }, ` ${words(before, errors[0])} → ${words(after, errors[1])}`);
}

// `page` has the `run` in view, and the `base` that the page already names, if any. A group from
// other runs names its own.
function changeGroup(group, page, key) {
  const { kind, backend, before, after, base, run, changed, latest = page.run } = group[0];
  const cases = h("ul", { class: "cases" });
  const point = (change) => h("li", {}, caseLink(change.item, page.run, INDEX.backends[backend]), kind === KINDS.WORSE_ANSWER && howMuchWorse(change));
  const more = paged(`${key} ${backend} ${group[0].item}`, group, point, cases, 8);
  const between = (words, [from, to]) =>
    h("div", { class: "since" }, h("span", {}, words, runLink(from), " and ", runLink(to), ":"), versionList([from, to]));
  const elsewhere = base && (base !== page.base || run !== page.run);
  return h(
    "li",
    {},
    h(
      "div",
      { class: "transition" },
      h("strong", {}, capital(kind.title)),
      h("span", { class: "muted" }, `on ${INDEX.backends[backend]}`),
      h("span", {}, chip(before), " → ", chip(kind === KINDS.SKIPPED ? { status: "skipped" } : after)),
      after && latest !== page.run && h("span", { class: "muted" }, "not run since ", runLink(latest)),
    ),
    cases,
    more,
    causeText(failureOf(group[0])),
    changed && between("Came to fail in this way between ", changed),
    elsewhere && between(changed ? "First failed, in another way, between " : "Between ", [base, run]),
  );
}

function changeList(key, changes, page) {
  const groups = groupBy(changes, (change) => [
    change.kind.name,
    change.backend,
    change.base?.at,
    change.run.at,
    change.latest?.at,
    change.changed?.map(({ at }) => at),
    [change.before, change.after].map((state) => [state?.status, state?.flaky]),
    failureOf(change) && causeKey(failureOf(change)),
  ]).sort((a, b) => b[0].run.at - a[0].run.at || a[0].kind.rank - b[0].kind.rank || b.length - a.length);
  const list = h("ul", { class: "changes" });
  return [list, paged(key, groups, (group) => changeGroup(group, page, key), list, 5)];
}

function changeSections(changes, page) {
  const part = (id, title, chosen) =>
    chosen.length > 0 && section(id, `${title} (${number(chosen.length)})`, changeList(id, chosen, page));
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
      folded("other-changes", plural(others.length, "other change"), changeList("others", others, page)),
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

// `labels` say in a few words why the changes are not the whole story.
function changeBanner(tone, changes, labels, detail, spans) {
  const headline = changeHeadline(changes) + (labels.length ? ` (${labels.join(", ")})` : "");
  return verdictBanner(tone, headline, detail, [h("h2", {}, "Toolchain change"), versionList(...spans)]);
}

const doubtNotice = (sentence) => notice("Note: ", sentence, ".");
