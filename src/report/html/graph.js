// The control-flow graph, in layers, and the listing's lines.

const lineAt = (number) => document.getElementById("L" + number);

function only(name, elements) {
  for (const element of document.querySelectorAll("." + name)) element.classList.remove(name);
  for (const element of elements) element?.classList.add(name);
}

// Scrolls `pane` alone, since on a narrow screen `scrollIntoView` would move the whole page.
function centreIn(pane, element) {
  const [outer, inner] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  const across = inner.left - outer.left - (pane.clientWidth - inner.width) / 2;
  pane.scrollBy(across, inner.top - outer.top - Math.max(0, pane.clientHeight - inner.height) / 2);
}

function showLine(number) {
  only("current", [lineAt(number)]);
  if (lineAt(number)) centreIn(document.getElementById("listing"), lineAt(number));
}

// Each block's layer: one below the lowest block that leads to it other than round a loop.
function layersOf(blocks) {
  const order = [], next = blocks.map(() => 0), seen = new Set([0]), stack = [0];
  while (stack.length) {
    const block = stack.at(-1), to = blocks[block].successors[next[block]++];
    if (to === undefined) order.push(stack.pop());
    else if (!seen.has(to)) { seen.add(to); stack.push(to); }
  }
  const layers = blocks.map(() => 0), done = new Set();
  for (const block of order.reverse()) {
    done.add(block);
    for (const to of blocks[block].successors) {
      if (!done.has(to)) layers[to] = Math.max(layers[to], layers[block] + 1);
    }
  }
  return layers;
}

function drawGraph(blocks) {
  const [width, height, across, down, margin] = [96, 22, 108, 50, 70];
  const add = (parent, name, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    return parent.appendChild(element);
  };
  const layers = layersOf(blocks), sizes = [];
  const columns = layers.map((layer) => (sizes[layer] = (sizes[layer] ?? 0) + 1) - 1);
  const widest = sizes.reduce((a, b) => Math.max(a, b));
  const at = (block) => [
    margin + across * (columns[block] + (widest - sizes[layers[block]] + 1) / 2),
    30 + down * layers[block],
  ];
  const size = { width: 2 * margin + across * widest, height: 30 + down * sizes.length };
  const pane = document.getElementById("graph");
  const svg = add(pane, "svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}` });
  const scaleBy = (factor) => {
    const [before, least] = [svg.getBoundingClientRect(), Math.min(1, pane.clientWidth / size.width, pane.clientHeight / size.height)];
    const scale = Math.min(2, Math.max(least, (factor * before.width) / size.width)), grown = (scale * size.width) / before.width;
    const [x, y] = [pane.scrollLeft + pane.clientWidth / 2, pane.scrollTop + pane.clientHeight / 2];
    Object.assign(svg.style, { width: scale * size.width + "px", height: scale * size.height + "px" });
    pane.scrollTo(x * grown - pane.clientWidth / 2, y * grown - pane.clientHeight / 2);
  };
  document.getElementById("graph-closer").onclick = () => scaleBy(1.5);
  document.getElementById("graph-farther").onclick = () => scaleBy(1 / 1.5);
  const arrow = { id: "arrow", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" };
  add(add(svg, "marker", { ...arrow, markerUnits: "userSpaceOnUse" }), "path", { d: "M0 0L8 4L0 8z", fill: "#667080" });

  const edges = new Map();
  blocks.forEach((block, from) => {
    for (const to of block.successors) {
      const [[x, y], [toX, toY], span] = [at(from), at(to), layers[to] - layers[from]];
      // A long edge goes round on the left, and one that closes a loop on the right.
      const side = span > 0 ? -1 : 1, bulge = side * Math.min(margin, 26 + 8 * Math.abs(span));
      const [start, end] = [x + (side * width) / 2, toX + (side * width) / 2];
      const d = span === 1
        ? `M${x} ${y + height / 2}L${toX} ${toY - height / 2}`
        : `M${start} ${y + 5}C${start + bulge} ${y + 16} ${end + bulge} ${toY - 16} ${end} ${toY - 5}`;
      edges.set(from + " " + to, add(svg, "path", { d, class: "edge", "marker-end": "url(#arrow)" }));
    }
  });
  const nodes = blocks.map((block, index) => {
    const [[x, y], node] = [at(index), add(svg, "g", {})];
    add(node, "rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 4 });
    add(node, "title", {}).textContent = block.label;
    add(node, "text", { x, y: y + 4 }).textContent = block.label.length > 13 ? `${block.label.slice(0, 7)}…${block.label.slice(-5)}` : block.label;
    node.onclick = () => {
      showLine(block.line);
      document.getElementById("listing").scrollIntoView({ block: "nearest" });
    };
    return node;
  });
  return { nodes, edges };
}

const graph = drawGraph(data.blocks);
document.body.style.setProperty("--path", data.charts[0]?.fault ? "var(--red)" : "var(--blue)");

function showPath({ blocks, lines, fault }) {
  const edges = blocks.slice(1).map((to, index) => graph.edges.get(blocks[index] + " " + to));
  only("taken", [...blocks.map((block) => graph.nodes[block]), ...edges, ...lines.map(lineAt)]);
  const last = graph.nodes[fault?.block ?? blocks[0]];
  only("last", fault ? [last] : []);
  centreIn(document.getElementById("graph"), last);
}
