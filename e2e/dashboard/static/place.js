// The reader's place in a view: what they unfolded, and how far they scrolled. It is kept in the
// browser's history, so that Back and a reload return to it.

const recall = (key) => history.state?.[key];
const remember = (key, value) => history.replaceState({ ...history.state, [key]: value }, "");

function keepScrollPosition() {
  history.scrollRestoration = "manual";
  const keep = () => remember("scroll", scrollY);
  addEventListener("click", keep, { capture: true });
  addEventListener("click", ({ target }) => remember("link", [...main.querySelectorAll("a")].indexOf(target.closest("a"))), { capture: true });
  addEventListener("change", keep, { capture: true });
  // One that ends between Back and the drawing of that view is of the view that was left.
  let drawn = true;
  addEventListener("popstate", () => (drawn = false));
  addEventListener("hashchange", () => (drawn = true));
  addEventListener("scrollend", () => drawn && keep());
}

// The link by which the reader left this view.
const followedLink = () => main.querySelectorAll("a")[recall("link")];

function jumpTo(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

// Shows `step` items at first, and more at each press of a button. `key` names the list in its view.
function paged(key, items, render, container, step) {
  let shown = 0;
  const more = h("button", { type: "button", class: "more", onclick: showMore });
  function extend(count) {
    const added = items.slice(shown, shown + count).map(render);
    shown += added.length;
    fill(container, {}, added);
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown === items.length;
    return added;
  }
  function showMore() {
    extend(step)[0].querySelector("a")?.focus();
    remember(`shown ${key}`, shown);
  }
  extend(recall(`shown ${key}`) ?? step);
  return more;
}

function folded(id, summary, ...body) {
  const ontoggle = ({ target }) => target.isConnected && remember(`open ${id}`, target.open);
  return h("details", { id, open: recall(`open ${id}`), ontoggle }, h("summary", {}, summary), body);
}
