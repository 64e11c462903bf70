// All that a page shows is in the URL's fragment, so any page can be linked to, from disk too.

// Each view-*.js adds { name, title, render(params) } here; a `tab` number puts it in the menu.
const VIEWS = [];

const currentParams = () => new URLSearchParams(location.hash.slice(1));

function href(params) {
  return `#${new URLSearchParams(Object.entries(params).filter(([, value]) => value))}`;
}

// A link to a view of one run. A link to the latest run goes on meaning the latest.
const runHref = (run, params = {}) => href({ ...params, run: run !== LATEST && run.id });
const caseHref = (item, run, backend) => runHref(run, { view: "case", case: INDEX.cases[item], backend });
const compareHref = (base, run) => href({ view: "compare", base: base.id, run: run.id });
const hrefWith = (params) => href({ ...Object.fromEntries(currentParams()), ...params });

function runNamed(id, fallback = LATEST) {
  const run = id ? RUNS.find((run) => run.id === id) : fallback;
  if (!run) throw new Error(`This history has no run ${id}.`);
  return run;
}
