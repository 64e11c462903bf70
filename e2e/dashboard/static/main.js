// Shows the view that the URL names, and switches between light and dark.

const main = document.querySelector("main");
let renders = 0;

function showMenu(current, params) {
  const link = ({ name, title }) => {
    const target = href({ view: name !== "overview" && name, run: params.get("run") });
    return h("a", { href: target, "aria-current": name === current && "page" }, title);
  };
  const tabs = VIEWS.filter(({ tab }) => tab).sort((a, b) => a.tab - b.tab);
  replace(document.querySelector("nav"), tabs.map(link));
}

async function render(event) {
  const turn = ++renders;
  const scroll = recall("scroll") ?? 0;
  const params = currentParams();
  const name = params.get("view") ?? "overview";
  const view = VIEWS.find((view) => view.name === name);
  let content;
  try {
    if (!view) throw new Error(`There is no view ${name}.`);
    content = await view.render(params);
  } catch (error) {
    content = h("div", { role: "alert" }, h("h1", {}, "Cannot show this page"), h("p", {}, error.message));
  }
  if (turn !== renders) return; // The reader has moved on while this was loading.
  const field = main.contains(document.activeElement) && document.activeElement.id;
  showMenu(name, params);
  replace(main, content);
  document.title = `${main.querySelector("h1").textContent} · torch-e2e`;
  if (event) (followedLink() ?? document.getElementById(field) ?? main).focus({ preventScroll: true });
  scrollTo(0, scroll);
}

function setUpTheme() {
  const button = document.getElementById("theme");
  const apply = (theme) => {
    document.documentElement.style.colorScheme = theme ?? "";
    const dark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    button.textContent = dark ? "Light" : "Dark";
  };
  // A browser that blocks storage throws; the choice then lasts as long as the page.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  apply(withStorage((storage) => storage.getItem("e2e-theme")));
  button.addEventListener("click", () => {
    const theme = button.textContent.toLowerCase();
    apply(theme);
    withStorage((storage) => storage.setItem("e2e-theme", theme));
  });
}

setUpTheme();
keepScrollPosition();
addEventListener("hashchange", render);
render();
