// Causes of failure, ranked by how many cases each blocks.

VIEWS.push({
  name: "causes",
  title: "Causes",
  tab: 3,
  async render(params) {
    const run = runNamed(params.get("run"));
    const chosen = params.get("backend") ?? "";
    const { results } = await loadRun(run);
    const shown = results.filter(({ backend }) => !chosen || INDEX.backends[backend] === chosen);
    const backends = [["", "any"], ...INDEX.backends.map((name) => [name, name])];
    return [
      h("h1", {}, "Causes"),
      cutShortNotice(run),
      h(
        "div",
        { class: "controls" },
        picker("Backend", "backend", chosen, backends, (backend) => location.assign(hrefWith({ backend }))),
        runPicker("Run", "run", run),
      ),
      causeTable(run, shown, 100, chosen),
    ];
  },
});
