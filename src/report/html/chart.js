// What each register and slot holds over time. Only what is in view is drawn.

const [ROW, STRIPE, AXIS] = [20, 13, 18];
const FONT = '11px ui-monospace, "DejaVu Sans Mono", monospace';
const INK = { text: "#1b1f24", fault: "#c0262d", current: "#ffd23f", coming: "#fff1b8", old: "#f3c9c0", dead: "#dcdfe4" };
const frame = document.getElementById("chart"), extent = frame.firstChild, canvas = extent.firstChild;
const pen = canvas.getContext("2d");
// `rows` has each row's place on the screen. `gutter` is the room for their names, and `tail` that after the last step.
let chart, bars = [], rows = [], gutter = 0, tail = 0, stepWidth = 40, isFollowing = false;

// A step reads at its start, and has written by its middle.
const xOf = (step) => gutter + (step + 0.5) * stepWidth - frame.scrollLeft;
const lengthOf = (text) => ((pen.font = FONT), pen.measureText(text).width);
const isAtFault = (bar) => chart.fault?.rows.includes(bar.row);

// Rows at fault come first, then those that hold the followed value, so that both are in view.
// Each stretch of bits gets the same height, or 32 bits of a wide register would be a hairline.
function arrange(reorders) {
  const edges = chart.rows.map(([, width]) => new Set([0, width]));
  const latest = chart.rows.map((_, row) => (chart.fault?.rows.includes(row) ? Infinity : -1));
  for (const bar of bars) {
    edges[bar.row].add(bar.lo).add(bar.lo + bar.part.len);
    if (bar.role) latest[bar.row] = Math.max(latest[bar.row], bar.end + (bar.role === "old" ? 0 : chart.lines.length));
  }
  const rank = reorders ? (row) => -Math.min(latest[row], 1e9) : (row) => rows[row].top;
  let top = AXIS;
  const placed = [];
  for (const row of [...chart.rows.keys()].sort((a, b) => rank(a) - rank(b))) {
    const bits = [...edges[row]].sort((a, b) => a - b), count = bits.length - 1;
    const each = Math.max(ROW, STRIPE * Math.min(count, 3)) / count, tops = new Map([[0, 0]]);
    const [wrongRow, wrongBit] = chart.fault?.bit ?? [];
    let height = 0;
    bits.slice(1).forEach((hi, index) => {
      const isWrong = row === wrongRow && bits[index] <= wrongBit && wrongBit < hi;
      tops.set(hi, (height += isWrong ? Math.max(each, STRIPE) : each));
    });
    placed[row] = { top, height, tops };
    top += height + 2;
  }
  rows = placed;
  gutter = 16 + chart.rows.reduce((most, [name]) => Math.max(most, lengthOf(name)), lengthOf("line"));
  const open = bars.filter((bar) => bar.end === chart.lines.length && isAtFault(bar));
  tail = 14 + open.reduce((most, bar) => Math.max(most, lengthOf(bar.label)), 24);
  extent.style.height = `max(100%, ${top}px)`;
  frame.style.setProperty("--rows", top + "px");
  setStepWidth(stepWidth);
}

// From the whole path in view, to a step that takes a long name. Browsers limit an element's width.
function zoomLimits() {
  const whole = Math.max(50, frame.clientWidth - gutter - tail) / (chart.lines.length + 1);
  return [Math.min(whole, 16), Math.min(256, 1e7 / chart.lines.length)];
}

// Zooms, and keeps the step that is at `x` where it is.
function setStepWidth(width, x = gutter) {
  const [least, most] = zoomLimits(), step = (x - xOf(0)) / stepWidth;
  stepWidth = Math.min(Math.max(width, least), most);
  extent.style.width = `max(100%, ${Math.floor(gutter + (chart.lines.length + 1) * stepWidth + tail)}px)`;
  frame.scrollLeft += xOf(step) - x;
  Object.assign(document.getElementById("zoom"), { min: Math.log2(least), max: Math.log2(most), value: Math.log2(stepWidth) });
  draw();
}

// Brings the steps from `first` to `last` into view, zooming out if that takes it.
function reveal(first, last) {
  const room = Math.max(50, frame.clientWidth - gutter - tail);
  setStepWidth(Math.min(stepWidth, room / (last - first + 2)));
  frame.scrollLeft = ((first + last) / 2 + 1) * stepWidth - room / 2;
  draw();
}

// Shows where the followed value is last held, and with `andFault` the fault too.
function revealFollowed(andFault) {
  const held = bars.filter((bar) => bar.role === "current" || bar.role === "coming");
  const last = held.reduce((a, b) => (b.end > a.end ? b : a), held[0]), fault = chart.fault?.step;
  frame.scrollTop = 0;
  if (andFault && fault !== undefined) {
    // Where the value is lost long before the read, some of its last stay must still show.
    const end = Math.min(last?.end ?? fault, fault);
    reveal(Math.max(Math.min(last?.start ?? end, end), end - 1 - (fault - end) / 4), fault);
  } else if (last) reveal(last.start, last.start);
}

function box(bar) {
  const { top, tops } = rows[bar.row], [from, to] = [tops.get(bar.lo), tops.get(bar.lo + bar.part.len)];
  const long = (bar.end - bar.start) * stepWidth + (bar.end === chart.lines.length ? tail : 0);
  return [xOf(bar.start), top + from - frame.scrollTop, Math.max(long, bar.role ? 4 : 0), to - from];
}

function colourOf(bar) {
  if (bar.role) return INK[bar.role];
  if (bar.age !== "current") return bar.age ? INK.dead : "#eceef0";
  const hue = 90 + ((bar.part.value * 67 + (bar.part.lo % 997)) % 230);
  return `hsl(${hue} ${isFollowing ? "40% 87%" : "60% 80%"})`;
}

// A label loses whole words or nothing: `%1` is not `%14`.
function fitting(label, room) {
  const own = label.replace(/ → .*/, "");
  return [label, own, own.replace(/\[\d+:\d+\]$/, "…"), "…"].find((it) => lengthOf(it) <= room) ?? "";
}

function hatching() {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 }).getContext("2d");
  tile.strokeStyle = "#fffc";
  tile.stroke(new Path2D("M-1 7L7 -1"));
  return pen.createPattern(tile.canvas, "repeat");
}

function draw() {
  const [width, height, ratio] = [frame.clientWidth, frame.clientHeight, devicePixelRatio];
  [canvas.width, canvas.height] = [width * ratio, height * ratio];
  [canvas.style.width, canvas.style.height] = [width + "px", height + "px"];
  const fill = (colour, ...rectangle) => { pen.fillStyle = colour; pen.fillRect(...rectangle); };
  const write = (text, x, y, colour = INK.text) => { pen.fillStyle = colour; pen.fillText(text, x, y); };
  const yOf = (row) => rows[row].top - frame.scrollTop, hatch = hatching();
  pen.scale(ratio, ratio);
  pen.font = FONT;
  fill("#fff", 0, 0, width, height);
  const [faultX, faultWidth] = [xOf(chart.fault?.step - 0.5), Math.max(6, stepWidth)];
  if (chart.fault) fill("#ffe3e4", faultX, 0, faultWidth, height);
  // The followed bars come last, so that a short one shows at any zoom.
  for (const bar of [...bars.filter((it) => !it.role), ...bars.filter((it) => it.role)]) {
    const [x, y, long, high] = box(bar);
    if (x > width || x + long < gutter || y > height || y + high < 0) continue;
    const left = Math.max(x, gutter), room = Math.min(x + long, width) - left;
    const area = [left, y, Math.max(1, room - 1), high > 4 ? high - 1 : high];
    fill(colourOf(bar), ...area);
    if (bar.role === "old" || (bar.age && bar.age !== "current")) fill(hatch, ...area);
    if (high < STRIPE - 0.5) continue;
    // The box of the fault would cross out a label, so a bar that passes it has one on each side.
    const [right, after] = [left + room, faultX + faultWidth];
    const isBoxed = isAtFault(bar) && left < after && faultX < right;
    for (const [from, to] of isBoxed ? [[left, faultX], [after + 1, right]] : [[left, right]]) {
      if (to - from > 12) write(fitting(bar.label, to - from - 4), from + 2, y + high / 2 + 3.5);
    }
  }
  for (const [step, row] of stepWidth >= 4 ? chart.reads : []) {
    const x = xOf(step - 0.3);
    if (x > gutter && x < width) fill(INK.text, x, yOf(row) + rows[row].height - 3, 3, 3);
  }
  [pen.strokeStyle, pen.lineWidth] = [INK.fault, 2];
  for (const row of chart.fault?.rows ?? []) pen.strokeRect(faultX, yOf(row), faultWidth, rows[row].height);
  fill("#fff", 0, 0, gutter, height);
  chart.rows.forEach(([name], row) => {
    const y = yOf(row) + rows[row].height / 2 + 3.5;
    if (y > AXIS && y < height + ROW) write(name, 8, y, isAtFault({ row }) ? INK.fault : INK.text);
  });
  fill("#f4f6f8", 0, 0, width, AXIS);
  write("line", 8, 13);
  const longest = lengthOf(String(chart.lines.reduce((a, b) => Math.max(a, b))));
  const stride = Math.ceil((longest + 10) / stepWidth);
  for (let step = (chart.fault?.step ?? 0) % stride; step < chart.lines.length; step += stride) {
    if (xOf(step) < 0 || xOf(step) > width) continue;
    const text = String(chart.lines[step]), x = xOf(step) - lengthOf(text) / 2;
    if (x >= gutter - 4 && x + lengthOf(text) <= width) write(text, x, 13, step === chart.fault?.step ? INK.fault : INK.text);
  }
}

function pointedAt({ offsetX, offsetY }) {
  const bar = bars.findLast((bar) => {
    const [x, y, long, high] = box(bar);
    return offsetX >= Math.max(x, gutter) && offsetX < x + long && offsetY >= Math.max(y, AXIS) && offsetY < y + high;
  });
  const step = Math.round((offsetX - xOf(0)) / stepWidth);
  return { bar, step: Math.max(0, Math.min(step, chart.lines.length - 1)) };
}

function describe(bar) {
  const [name, width] = chart.rows[bar.row];
  const place = bar.part.len < width ? `bits [${bar.lo}:${bar.lo + bar.part.len}] of ${name} hold` : `${name} holds`;
  const until = bar.end < chart.lines.length ? `to line ${chart.lines[bar.end]}` : "on";
  return `${place} ${bar.label}${bar.also ? ` (${bar.also})` : ""} from line ${chart.lines[bar.start]} ${until}`;
}
