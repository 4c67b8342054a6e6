// The lists and details beside the charts. Each function returns the contents of one panel.

const KINDS = {
  own: {short: "owner", long: "in bytes of its own"},
  view: {short: "view", long: "as a view of its input, without a copy"},
  in_place: {short: "in place", long: "in place, over its input"},
  part: {short: "concat part", long: "straight into its part of a concat's result"},
  scratch: {short: "scratch", long: "as a kernel's scratch"},
  rows: {short: "rolling rows", long: "a few rows at a time, inside a loop"},
};

const heading = (text, ...buttons) => element("h2", {}, element("span", {}, text), buttons);
const subheading = (text) => element("h3", {}, text);

/** The first few items, and a button that adds more. */
function longList(items, render, first = 6) {
  const list = element("ul");
  const more = button("", () => extend(100), "link");
  const extend = (count) => {
    const shown = list.childElementCount;
    list.append(...items.slice(shown, shown + count).map((item) => element("li", {}, render(item))));
    more.hidden = list.childElementCount === items.length;
    more.textContent = `and ${grouped(items.length - list.childElementCount)} more`;
  };
  extend(items.length === first + 1 ? items.length : first);
  return element("div", {}, list, more);
}

/** A button for a tensor, with a figure at its right and, if it has a `share` of some whole, a bar. */
function tensorRow(page, tensor, figure, share) {
  const bar = share !== undefined && element("span", {className: "bar"});
  if (bar) Object.assign(bar.style, {width: `${100 * share}%`, background: page.colourOf(tensor.buffer)});
  return element("button", {className: "row", tensor, onclick: () => page.choose(tensor)},
                 clipped(tensor.name), element("span", {}, figure),
                 faint(tensor.type ?? page.model.lifetimeText(tensor.buffer)),
                 faint(bar ? percent(share, 1) : ""), bar);
}

function stepLink(page, arena, index) {
  const {op, name} = page.model.steps[index];
  return [button(`step ${grouped(index)}`, () => page.showMoment(arena, index), "link"), ` ${op}`,
          element("div", {className: "faint"}, clipped(name))];
}

function chosenPanel(page, tensor) {
  const {buffer, buffer: {arena}} = tensor;
  const fact = (term, ...text) => [element("dt", {}, term), element("dd", {}, text)];
  const bytes = (count) => [roundedBytes(count), " ", count >= 1024 && faint(`(${countOf(count, "byte")})`)];
  const aliases = buffer.tensors.length > 1 && [
    subheading("Tensors that share these bytes"),
    longList(buffer.tensors, (alias) => tensorRow(page, alias, KINDS[alias.kind].short)),
  ];
  const makers = page.model.isPlan && [
    fact("Made by", stepLink(page, arena, tensor.step)),
    tensor.readers.length > 0 && fact("Read by", longList(tensor.readers, (step) => stepLink(page, arena, step), 3)),
    fact("Stored", KINDS[tensor.kind].long),
    tensor.refusal && fact("Not forwarded", element("span", {className: "refusal"}, tensor.refusal)),
  ];
  return [
    heading(breakableAtSlashes(tensor.name), button("Zoom", () => page.zoomTo(buffer)),
            button("Close", () => page.choose(null))),
    element("dl", {}, tensor.type && fact("Type", tensor.type), fact(aliases ? "Block" : "Size", bytes(buffer.size)),
            fact("Offset", grouped(buffer.offset), arena.name && ` on ${arena.name}`),
            fact("Alive", page.model.lifetimeText(buffer)), makers),
    aliases,
  ];
}

function foundPanel(page, tensors) {
  const {noun, isPlan} = page.model;
  return [
    heading(`${countOf(tensors.length, noun)} found`),
    tensors.length === 0 && isPlan &&
        paragraph(faint("Inputs, outputs, weights and tensors that were fused away are not in an arena.")),
    longList(tensors, (tensor) => tensorRow(page, tensor, roundedBytes(tensor.buffer.size))),
  ];
}

function alivePanel(page, {arena, time}) {
  const {model} = page;
  const alive = arena.aliveAt(time);
  const total = arena.liveBytesAt(time);
  const step = model.steps[time];
  const place = model.arenas.length > 1 ? ` on ${arena.name}` : "";
  const toPeak = time !== arena.peak && button("Go to the peak", () => page.showMoment(arena, arena.peak));
  return [
    heading(`Alive at ${toPeak ? `step ${model.timeText(time)}` : "the peak"}${place}`, toPeak),
    paragraph(faint(`${roundedBytes(total)} in ${countOf(alive.length, model.noun)} at step ${model.timeText(time)}`),
              step && faint(` (${step.op}: ${step.name})`)),
    longList(alive, ({tensor, bytes}) => tensorRow(page, tensor, roundedBytes(bytes), bytes / total)),
    step?.body && [subheading(`This loop runs ${countOf(step.body.length, "step")} piece by piece`),
                   longList(step.body, clipped, 3)],
  ];
}

function advicePanel(sentences) {
  const withFlagsAsCode = (sentence) => sentence.split(/(--[a-z-]+(?: \S+=\d+| \d+(?:MiB)?)?)/)
      .map((piece, index) => index % 2 ? element("code", {}, piece) : piece);
  return [heading("What would help"), sentences.map((sentence) => paragraph(withFlagsAsCode(sentence)))];
}

function dynamicPanel(tensors) {
  return [
    heading(`Allocated during each run: ${countOf(tensors.length, "tensor")}`),
    longList(tensors, ({name, type, reason}) => [clipped(name), faint(`${type}; ${reason}`)]),
  ];
}

const cells = (tag, ...texts) => texts.map((text) => element(tag, {}, text));

function processPanel(parts, streaming) {
  const row = ({label, bytes}) => element("tr", {}, cells("td", label, roundedBytes(bytes)));
  return [heading("The whole process"), element("table", {}, parts.map(row)), streaming && paragraph(faint(`${streaming}.`))];
}

function limitsPanel(choices) {
  const row = ({process_bytes, relative_time, resident_weight_bytes, streamed_weight_bytes, chosen}) => element(
      "tr", {ariaCurrent: chosen, title: `--memory ${process_bytes}`},
      cells("td", roundedBytes(process_bytes), `${relative_time.toFixed(2)}\u00d7`, roundedBytes(resident_weight_bytes),
            roundedBytes(streamed_weight_bytes)));
  return [
    heading("Process against estimated time"),
    element("table", {}, element("tr", {}, cells("th", "process", "time", "resident", "streamed")), choices.map(row)),
  ];
}

function sweepPanel(choices) {
  const row = ({arena_bytes, relative_time, loops, recomputed, chosen}) => element(
      "tr", {ariaCurrent: chosen, title: `--budget ${arena_bytes}`},
      cells("td", roundedBytes(arena_bytes), `${relative_time.toFixed(2)}\u00d7`, grouped(loops), grouped(recomputed)));
  return [
    heading("Arena against estimated time"),
    element("table", {}, element("tr", {}, cells("th", "arena", "time", "loops", "recomputed")), choices.map(row)),
  ];
}
