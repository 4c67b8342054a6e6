// The theme's colours, and the ways to give one to each buffer.

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const read = (name) => style.getPropertyValue(`--${name}`).trim();
  const theme = {kinds: read("kinds").split(" "), ramp: read("ramp").split(" ")};
  for (const name of ["card", "free", "rule", "text", "faint", "accent", "tint", "peak", "dimmed", "neutral", "rows"]) {
    theme[name] = read(name);
  }
  return theme;
}

/** "#rrggbb" as one element of an ImageData that is seen as a Uint32Array. */
function pixelOf(colour) {
  const channels = [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
  return new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];
}

function swatch(colour) {
  const made = element("i");
  made.style.background = colour;
  return made;
}

/** What made a buffer: an operator's kind, or a use that has a colour of its own. */
function makerOf({tensors: [{kind, step}]}, model) {
  return {scratch: "scratch", rows: "rolling rows"}[kind] ?? model.steps[step].op;
}

/** How much of the map each maker's buffers cover. */
function areasOfMakers(model) {
  const areas = new Map();
  for (const buffer of model.buffers) {
    const maker = makerOf(buffer, model);
    const length = model.timeline.placeOf(buffer.upper) - model.timeline.placeOf(buffer.lower);
    areas.set(maker, (areas.get(maker) ?? 0) + buffer.size * length);
  }
  return areas;
}

// Each colouring returns the function from a buffer to its colour, and its legend.

function colourByOperator(model, theme) {
  const areas = areasOfMakers(model);
  const fixed = new Map([["rolling rows", theme.rows], ["scratch", theme.neutral]]);
  const operators = [...areas.keys()].filter((label) => !fixed.has(label)).sort((a, b) => areas.get(b) - areas.get(a));
  const last = theme.kinds.length - 1;
  const colours = new Map([...operators.map((label, rank) => [label, theme.kinds[Math.min(rank, last)]]), ...fixed]);

  const named = operators.length > last + 1 ? operators.slice(0, last) : operators;
  const entry = (label, colour = colours.get(label)) => element("span", {}, swatch(colour), label);
  return {
    colourOf: (buffer) => colours.get(makerOf(buffer, model)),
    legend: [
      named.map((label) => entry(label)),
      named.length < operators.length && entry("other", theme.kinds[last]),
      [...fixed.keys()].filter((label) => areas.has(label)).map((label) => entry(label)),
    ],
  };
}

/** By a measure, on a logarithmic scale that spends no colours on values too small to see. */
const colourByMeasure = (measure, describe) => (model, {ramp}) => {
  const values = model.buffers.map(measure).filter((value) => value > 0);
  const most = values.reduce((a, b) => Math.max(a, b), 1);
  const smallest = values.reduce((a, b) => Math.min(a, b), most);
  const least = Math.max(smallest, Math.ceil(most / 64));
  const scale = (ramp.length - 1) / (Math.log(most / least) || 1);
  return {
    colourOf: (buffer) => ramp[Math.round(Math.log(Math.max(measure(buffer) / least, 1)) * scale)],
    legend: [`${least > smallest ? "\u2264 " : ""}${describe(least)}`,
             element("span", {className: "ramp"}, ramp.map(swatch)), describe(most)],
  };
};

const COLOURINGS = {
  operator: colourByOperator,
  size: colourByMeasure((buffer) => buffer.size, briefBytes),
  lifetime: colourByMeasure((buffer) => buffer.upper - buffer.lower, (steps) => countOf(steps, "step")),
};

/** Operators, unless one of them would colour nearly the whole map. */
function firstColouring(model) {
  if (!model.isPlan) return "size";
  const areas = [...areasOfMakers(model)].filter(([maker]) => maker !== "scratch").map(([, area]) => area);
  const total = areas.reduce((a, b) => a + b, 0);
  return areas.some((area) => area > 0.9 * total) ? "size" : "operator";
}
