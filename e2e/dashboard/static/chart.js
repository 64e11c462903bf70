// Line plots over all runs, with changes of toolchain marked.

const PLOT = { height: 190, top: 24, bottom: 22, left: 50, right: 14, letter: 6.6 };
const DASHES = ["", "7 3", "2 3", "9 3 2 3", "4 4", "12 4", "1 5"];

const versionMarks = (run) => (RUNS[run.previous] ? versionChanges(RUNS[run.previous], run) : []);

function linearScale(values, { least = Infinity, most = Infinity }) {
  let [low, high] = [Math.min(least, ...values), Math.max(...values)];
  if (high - low < 2) [low, high] = [Math.max(0, low - 1), Math.min(most, high + 1)];
  const step = [1, 2, 5, 10, 20, 25, 50].find((size) => (high - low) / size <= 4);
  const size = step ?? 10 ** Math.ceil(Math.log10((high - low) / 4));
  const [first, last] = [Math.floor(low / size), Math.ceil(high / size)];
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, i) => (first + i) * size),
    place: (value) => (value / size - first) / (last - first),
  };
}

// Zero has no logarithm, so it gets a line of its own below the others.
function logScale(values) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  if (!powers.length) return { ticks: [0], place: () => 0 };
  const low = Math.floor(Math.min(...powers));
  const step = Math.max(1, Math.ceil((Math.max(...powers) - low) / 4));
  const count = Math.max(1, Math.ceil((Math.max(...powers) - low) / step));
  const floor = values.includes(0) ? low - step : low;
  const ticks = Array.from({ length: count + 1 }, (_, i) => 10 ** (low + i * step));
  return {
    ticks: floor < low ? [0, ...ticks] : ticks,
    place: (value) => (value ? (Math.log10(value) - floor) / (low + count * step - floor) : 0),
  };
}

// Every change gets a triangle; those that have room get the new version too, latest first.
function drawVersionMarks(x, width) {
  let free = width;
  return RUNS.toReversed().map((run) => {
    const changes = versionMarks(run);
    if (!changes.length) return null;
    const versions = [...new Set(changes.map(([, , after]) => after))];
    const label = versions[0].slice(0, 16) + (versions.length > 1 ? ` +${versions.length - 1}` : "");
    const half = (label.length * PLOT.letter) / 2;
    const middle = Math.min(x(run.at), width - half);
    const fits = middle + half <= free && middle >= half;
    if (fits) free = middle - half - 8;
    return svg(
      "g",
      { class: "version" },
      svg("path", { d: `M${x(run.at) - 3} ${PLOT.top - 8}h6l-3 6z` }),
      fits && svg("line", { x1: x(run.at), x2: x(run.at), y1: PLOT.top, y2: PLOT.height - PLOT.bottom }),
      fits && svg("text", { x: middle, y: 11, "text-anchor": "middle" }, label),
    );
  });
}

// A point that `apart` picks is hollow and off the line, as it is not comparable with the rest.
function drawSeries({ values }, order, x, y, apart) {
  const points = RUNS.filter(({ at }) => values[at] != null);
  const joined = points.filter((run) => !apart(run));
  const path = joined.map(({ at }, i) => `${i ? "L" : "M"}${x(at).toFixed(1)} ${y(values[at]).toFixed(1)}`);
  const dot = (run) =>
    (apart(run) || joined.length <= 40) &&
    svg("circle", { cx: x(run.at), cy: y(values[run.at]), r: 3, class: apart(run) && "apart" });
  return seriesGroup(order, path.join(""), points.map(dot));
}

function seriesGroup(order, d, ...rest) {
  const style = order % DASHES.length;
  const line = svg("path", { d, "stroke-dasharray": DASHES[style] || null });
  return svg("g", { class: `series series-${style}` }, line, rest);
}

// `series` is a list of { name, values }, with a value or null for each run.
function chart(title, series, { format, log = false, least, most, apart = () => false }) {
  const known = series.flatMap(({ values }) => values).filter((value) => value != null);
  if (!known.length) return null;
  const scale = log ? logScale(known) : linearScale(known, { least, most });
  const y = (value) => PLOT.top + (1 - scale.place(value)) * (PLOT.height - PLOT.top - PLOT.bottom);
  const legend = h("div", { class: "legend", "aria-live": "polite" });
  const cursor = svg("line", { class: "cursor", y1: PLOT.top, y2: PLOT.height - PLOT.bottom });
  const plot = svg("svg", { height: PLOT.height, width: "100%", "aria-hidden": "true" });
  let span = 1;
  let chosen = RUNS.findLast(({ at }) => series.some(({ values }) => values[at] != null)).at;
  const x = (at) => PLOT.left + span * (RUNS.length > 1 ? at / (RUNS.length - 1) : 0.5);

  function choose(at) {
    chosen = Math.max(0, Math.min(LATEST.at, at));
    fill(cursor, { x1: x(chosen), x2: x(chosen) }, []);
    const entry = ({ name, values }, order) =>
      h(
        "span",
        {},
        svg("svg", { width: 24, height: 8, "aria-hidden": "true" }, seriesGroup(order, "M0 4H22")),
        ` ${name} `,
        h("strong", {}, values[chosen] == null ? "–" : format(values[chosen])),
      );
    const marks = versionMarks(RUNS[chosen]).map(([name, , after]) => `▾ ${name} ${after}`);
    const when = h("div", { class: "muted" }, [runLabel(RUNS[chosen]), ...marks].join("  "));
    replace(legend, series.map(entry), when);
  }

  function draw(width) {
    span = width - PLOT.left - PLOT.right;
    const gridLine = (value) => [
      svg("line", { class: "grid", x1: PLOT.left, x2: PLOT.left + span, y1: y(value), y2: y(value) }),
      svg("text", { x: PLOT.left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ];
    const date = (run, anchor) =>
      svg("text", { x: x(run.at), y: PLOT.height - 5, "text-anchor": anchor }, runDate(run));
    replace(
      plot,
      scale.ticks.map(gridLine),
      RUNS.length > 1 ? [date(RUNS[0], "start"), date(LATEST, "end")] : date(LATEST, "middle"),
      drawVersionMarks(x, width),
      cursor,
      series.map((one, order) => drawSeries(one, order, x, y, apart)),
    );
    choose(chosen);
  }

  function onpointermove(event) {
    const offset = event.clientX - plot.getBoundingClientRect().left - PLOT.left;
    choose(Math.round((offset / span) * LATEST.at));
  }

  function onkeydown(event) {
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: LATEST.at }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(to);
  }

  const label = `${title}. The arrow keys step through the runs.`;
  const events = { onpointermove, onpointerdown: onpointermove, onkeydown };
  const frame = h("div", { tabindex: 0, role: "group", "aria-label": label, ...events }, plot);
  choose(chosen);
  new ResizeObserver(() => frame.clientWidth && draw(frame.clientWidth)).observe(frame);
  return h("figure", {}, h("figcaption", {}, title), frame, legend);
}
