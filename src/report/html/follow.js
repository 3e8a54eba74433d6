// Which bars hold a value of the followed vreg, and whether the vreg has that value then.

// The steps and bits in which a vreg has each value. A loop may give it the same one again and again.
function bindingsOf(chart, name) {
  const byValue = new Map();
  const own = chart.bindings.filter(([vreg]) => vreg === name).sort((a, b) => a[1].lo - b[1].lo || a[2] - b[2]);
  for (const [, { value, lo, len }, start, end] of own) {
    const list = byValue.get(value) ?? byValue.set(value, []).get(value), last = list.at(-1);
    if (last?.lo === lo && last.hi === lo + len && last.end === start) last.end = end;
    else list.push({ lo, hi: lo + len, start, end });
  }
  return byValue;
}

// The range from `lo` to `hi`, cut at those of `points` that lie within it.
function cut(lo, hi, points) {
  const edges = [lo, ...new Set(points.filter((it) => lo < it && it < hi).sort((a, b) => a - b)), hi];
  return edges.slice(1).map((end, index) => [edges[index], end]);
}

// The chart's bars, cut so that each has one `role` for the vreg: none, "coming", "current" or "old".
function barsFollowing(chart, name) {
  const byValue = bindingsOf(chart, name);
  return chart.bars.flatMap((bar) => {
    if (bar.vreg === name && bar.age === "stale") return { ...bar, role: "old" };
    const { value, lo, len } = bar.part;
    const own = byValue.get(value)?.filter((it) => it.lo < lo + len && lo < it.hi);
    if (!own?.length) return bar;
    if (bar.vreg === name) return { ...bar, role: bar.age === "current" ? "current" : "old" };
    return cut(lo, lo + len, own.flatMap((it) => [it.lo, it.hi])).flatMap(([from, to]) => {
      const holders = own.filter((it) => it.lo <= from && to <= it.hi);
      const stripe = { ...bar, lo: bar.lo + from - lo, part: { value, lo: from, len: to - from } };
      if (to - from < len) stripe.label = `part of ${bar.label}`;
      return cut(bar.start, bar.end, holders.flatMap((it) => [it.start, it.end])).map(([start, end]) => {
        const begun = holders.filter((it) => it.start <= start), piece = { ...stripe, start, end };
        if (begun.some((it) => start < it.end)) return { ...piece, role: "current", label: `${stripe.label} → %${name}` };
        if (begun.length) return { ...piece, role: "old", label: `old %${name}`, also: stripe.label };
        return { ...piece, role: holders.length ? "coming" : undefined };
      });
    });
  });
}
