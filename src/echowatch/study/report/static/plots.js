// Draws each <figure class="plot"> from the JSON inside it. plot.py defines that JSON.
"use strict";

const drawPlots = (() => {
  const PAPER_WIDTH_PX = 660; // Within the margins of A4 or Letter.
  let printing = false;
  const drawn = new Map(); // By figure.
  const zooms = new Map(); // By the label of the x scale.
  const theme = getComputedStyle(document.documentElement);
  const colour = (name) => theme.getPropertyValue(`--${name}`).trim();
  const font = (px, weight = 400) => `${weight} ${px}px ${colour("font")}`;

  const bytes = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const numbers = (text, Type) =>
    Array.from(new Type(bytes(text).buffer), (v) => (Number.isFinite(v) ? v : null));

  function number(value, digits = 4) {
    const size = Math.abs(value);
    const text = size !== 0 && (size < 1e-4 || size >= 1e7)
      ? Number(value.toPrecision(digits)).toExponential()
      : value.toLocaleString("en", { maximumSignificantDigits: digits });
    return text.replaceAll("-", "\u2212");
  }

  const utc = (seconds, parts) =>
    new Date(seconds * 1e3).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
  const DAY = { day: "numeric", month: "short" };
  const CLOCK = { hour: "2-digit", minute: "2-digit" };

  function timeTick(seconds, step) {
    if (step >= 28 * 86400) return utc(seconds, { month: "short", year: "numeric" });
    if (seconds % 86400 === 0 || step >= 86400) return utc(seconds, DAY);
    return utc(seconds, step >= 60 ? CLOCK : { ...CLOCK, second: "2-digit" });
  }

  function axis(scale, vertical) {
    const options = {
      label: scale.unit ? `${scale.label} (${scale.unit})` : scale.label,
      labelFont: font(12),
      labelSize: 18,
      font: font(12),
      stroke: colour("muted"),
      size: vertical ? 62 : 26,
      space: vertical ? 36 : 64,
      gap: 4,
      grid: { show: vertical, stroke: colour("grid"), width: 1 },
      ticks: { show: !vertical, stroke: colour("line"), width: 1, size: 5 },
      border: { show: !vertical, stroke: colour("line"), width: 1 },
      values: (u, splits, index, space, step) =>
        splits.map((v) => v === null ? "" : scale.kind === "time" ? timeTick(v, step) : number(v, 7)),
    };
    if (scale.kind === "log") {
      options.splits = (u, index, min, max) => decades(min, max);
      options.filter = (u, splits) => splits;
    }
    if (scale.ticks.length) {
      options.lineGap = 1.1;
      options.splits = () => scale.ticks.map(([at]) => at);
      options.values = () => scale.ticks.map(([, text]) => text);
    }
    return options;
  }

  function decades(min, max) {
    const first = Math.ceil(Math.log10(min) - 1e-9);
    const count = Math.floor(Math.log10(max) + 1e-9) - first + 1;
    const step = Math.ceil(count / 6);
    return Array.from({ length: Math.ceil(count / step) }, (_, i) => 10 ** (first + i * step));
  }

  const yRange = (scale) => (u, min, max) => {
    if (min === null) return [scale.low ?? 1, scale.high ?? 10];
    if (scale.kind === "log") return [scale.low, max * 2];
    const pad = (max - (scale.low ?? min)) * 0.1 || Math.abs(max) * 0.1 || 1;
    return [scale.low ?? min - pad, scale.high ?? max + pad];
  };

  function line({ style }, points) {
    const stroke = colour(style === "band" ? "band-edge" : style);
    const options = { stroke, width: points > 1000 ? 0.7 : 1.4, points: { show: (u) => u.data[0].length < 3 } };
    if (style === "limit") return { ...options, width: 1, dash: [6, 5] };
    if (style === "faint" || style === "band") return { ...options, width: 1 };
    if (style !== "bars") return options;
    return { width: 0, fill: stroke, points: { show: false }, paths: uPlot.paths.bars({ size: [0.8, 40] }) };
  }

  // A band's floor follows it. A limit follows the score, and what is over it takes the tone.
  function fills(lines, figure) {
    const over = getComputedStyle(figure).getPropertyValue("--over").trim();
    return lines.flatMap((each, i) => {
      if (each.style === "limit") return [{ series: [i, i + 1], fill: over }];
      return each.floor ? [{ series: [i + 1, i + 2], fill: colour("band") }] : [];
    });
  }

  // Low levels are hushed, so that noise does not look like news.
  function heatColour(level) {
    const blend = (from, to, part) => from.map((c, i) => c + (to[i] - c) * part);
    const rgb = (name) => colour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16));
    return level < 128
      ? blend(rgb("heat-quiet"), rgb("heat-near"), (level / 127) ** 1.6)
      : blend(rgb("heat-over"), rgb("heat-far"), (level - 128) / 127);
  }

  function heatImage({ columns, levels }) {
    const cells = bytes(levels);
    const rows = cells.length / columns;
    const palette = Array.from({ length: 256 }, (_, level) => [...heatColour(level), 255]);
    const pixels = new ImageData(columns, rows);
    cells.forEach((level, i) => {
      const row = rows - 1 - Math.floor(i / columns);
      pixels.data.set(palette[level], 4 * (row * columns + (i % columns)));
    });
    const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  }

  function paintHeat(u, image, smooth) {
    const { ctx, bbox } = u;
    const [left, right] = [u.data[0][0], u.data[0].at(-1)].map((x) => u.valToPos(x, "x", true));
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.imageSmoothingEnabled = smooth;
    ctx.drawImage(image, left, bbox.top, right - left, bbox.height);
    ctx.restore();
  }

  function paintMarks(u, marks) {
    const { ctx, bbox } = u;
    const px = uPlot.pxRatio;
    const taken = [];
    ctx.save();
    ctx.textAlign = "center";
    ctx.textBaseline = "bottom";
    // Alarms come last so that they lie on top, but they have the first claim on a label's place.
    for (const mark of marks.toReversed()) {
      if (mark.x < u.scales.x.min || mark.x > u.scales.x.max) continue;
      const quiet = mark.style === "landmark";
      const x = Math.round(u.valToPos(mark.x, "x", true));
      const y = mark.y === null ? bbox.top : u.valToPos(mark.y, "y", true);
      ctx.font = font(11 * px, quiet ? 400 : 600);
      ctx.strokeStyle = colour(mark.y === null && quiet ? "line" : mark.style);
      ctx.fillStyle = colour(quiet ? "muted" : mark.style);
      const lift = mark.y === null ? rule(ctx, x, bbox, px) : point(ctx, x, y, px, mark.style);
      const half = ctx.measureText(mark.label).width / 2 + 3 * px;
      const middle = Math.min(Math.max(x, half), ctx.canvas.width - half);
      if (taken.some(([at, size, top]) => Math.abs(at - middle) < size + half && Math.abs(top - y) < 12 * px)) continue;
      taken.push([middle, half, y]);
      ctx.strokeStyle = colour("card");
      ctx.lineWidth = 3 * px;
      ctx.lineJoin = "round";
      ctx.strokeText(mark.label, middle, y - lift);
      ctx.fillText(mark.label, middle, y - lift);
    }
    ctx.restore();
  }

  function rule(ctx, x, bbox, px) {
    ctx.lineWidth = px;
    ctx.setLineDash([2 * px, 3 * px]);
    ctx.beginPath();
    ctx.moveTo(x + 0.5, bbox.top);
    ctx.lineTo(x + 0.5, bbox.top + bbox.height);
    ctx.stroke();
    ctx.setLineDash([]);
    return 3 * px;
  }

  function point(ctx, x, y, px, style) {
    const ring = style !== "landmark";
    const radius = (ring ? 11 : 4.5) * px;
    ctx.beginPath();
    ctx.arc(x, y, radius, 0, 2 * Math.PI);
    if (!ring) ctx.fill();
    for (const [stroke, width] of ring ? [["card", 4], [style, 2]] : [["card", 1.5]]) {
      ctx.strokeStyle = colour(stroke);
      ctx.lineWidth = width * px;
      ctx.stroke();
    }
    return radius + 3 * px;
  }

  function readout(u, spec, lines) {
    const { idx, left } = u.cursor;
    if (idx == null || left < 0) return "";
    const x = spec.heat ? u.posToVal(left, "x") : u.data[0][idx];
    const where = spec.x.kind === "time" ? utc(x, { ...DAY, ...CLOCK }) : `${number(x)} ${spec.x.unit}`;
    const values = lines
      .map((series, i) => [series, u.data[i + 1][idx]])
      .filter(([series, value]) => value !== null && !["band", "limit"].includes(series.style))
      .map(([series, value]) => `${series.label} ${number(value)}`);
    return [where, ...values].join("  \u00b7  ");
  }

  function zoom(label, range) {
    if (range) zooms.set(label, range);
    else zooms.delete(label);
    for (const each of drawn.values()) {
      if (each.label === label) each.plot.setScale("x", range ?? each.whole);
    }
  }

  function frameSize(frame, spec) {
    const size = { width: printing ? PAPER_WIDTH_PX : frame.clientWidth, height: frame.clientHeight };
    if (spec.shape !== "true") return size;
    const [marginX, marginY] = [62 + 18 + 16, 26 + 18 + 20];
    const [across, up] = [spec.x.high - spec.x.low, spec.y.high - spec.y.low];
    const scale = Math.min((size.width - marginX) / across, (size.height - marginY) / up);
    return { width: across * scale + marginX, height: up * scale + marginY };
  }

  function draw(figure, source) {
    const spec = JSON.parse(source);
    const frame = figure.querySelector(".frame");
    const xs = numbers(spec.xs, Float64Array);
    const lines = spec.series.flatMap((each) => each.floor ? [each, { style: each.style, values: each.floor }] : [each]);
    const image = spec.heat && heatImage(spec.heat);
    const columns = image ? [xs] : lines.map((series) => numbers(series.values, Float32Array));
    const slack = xs.at(-1) > xs[0] ? 0 : 1;
    const whole = { min: spec.x.low ?? xs[0] - slack, max: spec.x.high ?? xs.at(-1) + slack };
    const label = spec.shape === "true" ? null : spec.x.label;
    const plot = new uPlot({
      ...frameSize(frame, spec),
      padding: [20, 16, 0, 0],
      legend: { show: false },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1e3), "Etc/UTC"),
      cursor: {
        show: label !== null,
        y: false,
        points: { show: false },
        drag: { x: true, setScale: false },
        sync: { key: label, filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
        bind: { dblclick: () => () => zoom(label, null) },
      },
      scales: {
        x: { time: spec.x.kind === "time", range: (u, min, max) => [min, max], ...(zooms.get(label) ?? whole) },
        y: { distr: spec.y.kind === "log" ? 3 : 1, range: yRange(spec.y) },
      },
      axes: [axis(spec.x, false), axis(spec.y, true)],
      series: [{}, ...(image ? [{ width: 0, points: { show: false } }] : lines.map((each) => line(each, xs.length)))],
      bands: fills(lines, figure),
      hooks: {
        draw: [(u) => image && paintHeat(u, image, spec.shape === "true"), (u) => paintMarks(u, spec.marks)],
        setCursor: [(u) => (frame.dataset.readout = readout(u, spec, lines))],
        setSelect: [(u) => {
          const { left, width } = u.select;
          u.setSelect({ width: 0 }, false);
          if (width > 4) zoom(label, { min: u.posToVal(left, "x"), max: u.posToVal(left + width, "x") });
        }],
      },
    }, [xs, ...columns], frame);
    const fit = () => plot.setSize(frameSize(frame, spec));
    const resizer = new ResizeObserver(fit);
    resizer.observe(frame);
    drawn.set(figure, { source, plot, label, whole, fit, resizer });
  }

  for (const name of ["beforeprint", "afterprint"]) {
    addEventListener(name, () => {
      printing = name === "beforeprint";
      drawn.forEach(({ fit }) => fit());
    });
  }

  const sourceOf = (figure) => figure.querySelector("script")?.textContent;

  return () => {
    for (const [figure, { source, plot, resizer }] of drawn) {
      if (figure.isConnected && sourceOf(figure) === source) continue;
      resizer.disconnect();
      plot.destroy();
      drawn.delete(figure);
    }
    for (const figure of document.querySelectorAll("figure.plot")) {
      if (!drawn.has(figure)) draw(figure, sourceOf(figure));
    }
  };
})();

drawPlots();
