// Numbers as words, and elements made of text. Nothing on this page is ever parsed as HTML.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

const grouped = (number) => number.toLocaleString("en-US");
const countOf = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(100 * part / whole).toFixed(1)}%`;

/** The index of the unit that suits this many bytes. */
const unitOf = (bytes) => bytes < 1024 ? 0 : Math.floor(Math.log2(bytes) / 10);

// Ties go as in the figures that page.cpp writes.
const TWO_DECIMALS = new Intl.NumberFormat(
    "en-US", {minimumFractionDigits: 2, maximumFractionDigits: 2, roundingMode: "halfEven", useGrouping: false});

function roundedBytes(bytes) {
  const unit = unitOf(bytes);
  return `${unit ? TWO_DECIMALS.format(bytes / 1024 ** unit) : bytes} ${UNITS[unit]}`;
}

/** As in "784 KiB" and "1.5 MiB". */
function briefBytes(bytes) {
  const unit = unitOf(bytes);
  const amount = bytes / 1024 ** unit;
  return `${amount < 100 ? Number(TWO_DECIMALS.format(amount)) : Math.round(amount)} ${UNITS[unit]}`;
}

const byId = (id) => document.getElementById(id);

/** Children may be elements, strings, lists of them, or false for nothing. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, ...children);
  return made;
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

const faint = (text) => element("span", {className: "faint"}, text);
const paragraph = (...children) => element("p", {}, children);
const button = (text, onclick, className = "") => element("button", {onclick, className}, text);

const breakableAtSlashes = (name) => name.split(/(?=\/)/).map((piece) => [element("wbr"), piece]);

/** A name on one line, of which the end is shown. */
const clipped = (name) => element("div", {className: "clipped", title: name}, element("bdi", {}, name));

function showTooltip(event, ...lines) {
  const tooltip = byId("tooltip");
  fill(tooltip, lines.filter(Boolean).map((line) => paragraph(line)));
  tooltip.hidden = false;
  const beside = (pointer, size, room) => pointer + 14 + size < room ? pointer + 14 : Math.max(0, pointer - 14 - size);
  tooltip.style.left = "0";  // So that it is measured with room to spread.
  const {offsetWidth, offsetHeight} = tooltip;
  tooltip.style.left = `${beside(event.clientX, offsetWidth, innerWidth)}px`;
  tooltip.style.top = `${beside(event.clientY, offsetHeight, innerHeight)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
