// Ties the listing, the graph and the chart together, and keeps what they show in the browser's
// history, so that Back and Forward return to it.

const [paths, follow, zoom, caption] = ["paths", "follow", "zoom", "caption"].map((id) => document.getElementById(id));
const followed = () => follow.value.trim().replace(/^%/, "");
const mentionsOf = (name) => [...document.querySelectorAll(".vreg")].filter((it) => it.textContent === "%" + name);

// Browsers refuse many changes of the history in a short time.
let pending;
function remember() {
  clearTimeout(pending);
  pending = undefined;
  const line = Number(document.querySelector("#listing .current")?.dataset.line);
  const view = { path: paths.selectedIndex, vreg: followed(), line, stepWidth, left: frame.scrollLeft, top: frame.scrollTop };
  history.replaceState(view, "");
}
const rememberSoon = () => (pending ??= setTimeout(remember, 400));

// Marks every stay of every value that the vreg has on this path, and the lines that start them.
function choose(name, reorders = true) {
  if (followed() !== (name ?? "")) follow.value = name ? "%" + name : "";
  only("chosen", mentionsOf(name));
  if (!chart) return;
  bars = barsFollowing(chart, name);
  const held = bars.filter((bar) => bar.role && bar.role !== "old");
  isFollowing = bars.some((bar) => bar.role);
  only("carries", held.map((bar) => lineAt(chart.lines[bar.since])));
  caption.textContent = name && !held.length ? `Nothing holds %${name} on this path.` : "Click a vreg or a bar to follow its value.";
  arrange(reorders);
}

function showChart(index, name) {
  paths.selectedIndex = index;
  chart = data.charts[index];
  if (chart) showPath(chart);
  choose(name);
}

// Shows a line, and its last run up to the fault.
function goToLine(line, step = chart?.lines.lastIndexOf(line, chart.fault?.step ?? Infinity)) {
  showLine(line);
  if (step >= 0) reveal(step, step);
}

// Shows what the history has for this entry, or else what the address asks for.
function restore() {
  clearTimeout(pending);
  pending = undefined;
  const view = history.state, line = Number(location.hash.match(/^#L(\d+)$/)?.[1]);
  const isKnown = view && view.path < data.charts.length;
  stepWidth = isKnown ? view.stepWidth : 40;
  showChart(isKnown ? view.path : 0, isKnown ? view.vreg : data.vreg);
  if (isKnown) {
    showLine(view.line);
    frame.scrollTo(view.left, view.top);
    if (chart) draw();
  } else if (lineAt(line)) goToLine(line);
  else {
    showLine(data.line);
    if (chart) revealFollowed(true);
  }
}

follow.oninput = () => {
  choose(followed());
  if (chart) revealFollowed(false);
  const mention = mentionsOf(followed())[0];
  if (mention) showLine(mention.closest("[data-line]").dataset.line);
  rememberSoon();
};
document.getElementById("listing").onclick = ({ target }) => {
  const line = Number(target.closest("[data-line]")?.dataset.line);
  if (target.matches(".folded")) return target.replaceWith(target.dataset.text);
  if (target.matches(".vreg")) choose(target.textContent.slice(1));
  only("current", [lineAt(line)]);
  const step = chart?.lines.lastIndexOf(line, chart.fault?.step ?? Infinity);
  const isHeldThen = (bar) => bar.role === "current" && bar.start <= step && step <= bar.end;
  if (target.matches(".vreg") && chart) revealFollowed(false);
  if (step >= 0 && (!target.matches(".vreg") || bars.some(isHeldThen))) reveal(step, step);
  rememberSoon();
};
for (const link of document.querySelectorAll("a[data-step]")) {
  link.onclick = (event) => {
    event.preventDefault();
    remember();
    if (location.hash !== link.hash) history.pushState(null, "", link.hash);
    goToLine(Number(link.hash.slice(2)), link.dataset.step ? Number(link.dataset.step) : undefined);
    document.getElementById("listing").scrollIntoView({ block: "nearest" });
    remember();
  };
}
document.getElementById("back")?.addEventListener("click", remember);
window.onpopstate = restore;

if (data.charts.length) {
  data.charts.forEach((it, index) => paths.add(new Option(it.fault ? "to the fault" : `path ${index + 1}`)));
  paths.hidden = data.charts.length === 1;
  paths.onchange = () => {
    showChart(paths.selectedIndex, followed());
    revealFollowed(true);
    rememberSoon();
  };
  // The fault stays where it is if it is in view, and else the middle does.
  const zoomTo = (width) => {
    const x = xOf(chart.fault?.step);
    setStepWidth(width, x > gutter && x < frame.clientWidth ? x : (gutter + frame.clientWidth) / 2);
    rememberSoon();
  };
  zoom.oninput = () => zoomTo(2 ** zoom.value);
  document.getElementById("closer").onclick = () => zoomTo(stepWidth * 2);
  document.getElementById("farther").onclick = () => zoomTo(stepWidth / 2);
  document.getElementById("whole").onclick = () => zoomTo(0);
  document.getElementById("fault")?.addEventListener("click", () => {
    stepWidth = 40;
    choose(data.vreg);
    goToLine(data.line, chart.fault?.step);
    frame.scrollTop = 0;
  });
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    setStepWidth(stepWidth * 2 ** (-event.deltaY / 200), event.offsetX);
  }, { passive: false });
  frame.onscroll = () => { draw(); rememberSoon(); };
  canvas.onmousemove = (event) => {
    const { bar } = pointedAt(event);
    if (bar) caption.textContent = describe(bar);
  };
  canvas.onclick = (event) => {
    const { bar, step } = pointedAt(event);
    if (!bar?.role) choose(bar?.vreg, false);
    if (bar) caption.textContent = describe(bar);
    showLine(chart.lines[step]);
    rememberSoon();
  };
  new ResizeObserver(() => setStepWidth(stepWidth)).observe(frame);
}
restore();
