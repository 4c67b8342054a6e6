// What the curve and the map share: a canvas with time along it and bytes up it, its axes, and zooming.

/** The part [from, to) of the range [0, end) that is in view. */
class Span {
  constructor(end) {
    this.end = end;
    this.fit();
  }

  get length() {
    return this.to - this.from;
  }

  fit() {
    this.show(0, this.end);
  }

  /** Shows as nearly that as stays inside the range, and no less than a few units. */
  show(from, length) {
    const shown = Math.min(Math.max(length, 4, this.end * 1e-12), this.end);
    this.from = Math.max(0, Math.min(from, this.end - shown));
    this.to = this.from + shown;
  }

  /** What is at `anchor`, a fraction of the view, stays there. */
  zoom(factor, anchor = 0.5) {
    const fixed = this.from + anchor * this.length;
    this.show(0, this.length / factor);
    this.show(fixed - anchor * this.length, this.length);
  }

  pan(fraction) {
    this.show(this.from + fraction * this.length, this.length);
  }

  /** Moves to [from, to), unless some of that is in view. */
  reveal(from, to) {
    if (to <= this.from || from >= this.to) this.show((from + to - this.length) / 2, this.length);
  }
}

/** The multiples of `step` in [from, to]. */
function multiplesIn(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({length: Math.floor(to / step) - first + 1}, (_, index) => (first + index) * step);
}

/** The least of 1, 2, 5, 10, 20, ... that is at least this much. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

const FONT = "11px system-ui, sans-serif";

/** A subclass has `paint()`, `hover(event, point)` and `click(point)`. Lengths are in CSS pixels. */
class Chart {
  constructor(page, arena, {className, label, bytes, bottomMargin}) {
    Object.assign(this, {page, arena, bytes, bottomMargin, left: 76, top: 18});
    this.timeline = page.model.timeline;
    this.view = page.view;  // Of places on the timeline.
    this.canvas = element("canvas", {className, role: "img", ariaLabel: label});
    this.context = this.canvas.getContext("2d");
    this.listen();
  }

  x(time) {
    return this.left + (this.timeline.placeOf(time) - this.view.from) / this.view.length * this.width;
  }

  y(bytes) {
    return this.bottom - (bytes - this.bytes.from) / this.bytes.length * this.height;
  }

  draw() {
    const {canvas, context} = this;
    this.width = Math.max(canvas.clientWidth - this.left - 16, 1);
    this.height = Math.max(canvas.clientHeight - this.top - this.bottomMargin, 1);
    this.right = this.left + this.width;
    this.bottom = this.top + this.height;
    // Setting the size also clears the canvas and its state.
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FONT;
    context.textBaseline = "middle";
    this.paint();
  }

  /** Calls `paint`, which can then draw only between the axes. */
  inPlot(paint) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(this.left - 1, this.top - 1, this.width + 2, this.height + 2);
    this.context.clip();
    paint();
    this.context.restore();
  }

  line(x0, y0, x1, y1, colour, dashes = []) {
    const {context} = this;
    const sharp = (position) => Math.floor(position) + 0.5;
    context.strokeStyle = colour;
    context.lineWidth = 1;
    context.setLineDash(dashes);
    context.beginPath();
    context.moveTo(sharp(x0), sharp(y0));
    context.lineTo(sharp(x1), sharp(y1));
    context.stroke();
    context.setLineDash([]);
  }

  label(text, x, y, align, colour = this.page.theme.faint) {
    this.context.fillStyle = colour;
    this.context.textAlign = align;
    this.context.fillText(text, x, y);
  }

  drawByteAxis(title, leastSpacing) {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(this.bytes.length * leastSpacing / this.height)));
    const unit = unitOf(this.bytes.to / 4);
    // Enough digits to tell neighbouring ticks apart.
    const digits = Math.max(0, Math.ceil(Math.log10(1024 ** unit / step)) + 1);
    for (const tick of multiplesIn(this.bytes.from, this.bytes.to, step)) {
      const text = tick ? `${Number((tick / 1024 ** unit).toFixed(digits))} ${UNITS[unit]}` : "0";
      this.line(this.left - 4, this.y(tick), this.left, this.y(tick), this.page.theme.neutral);
      this.label(text, this.left - 8, this.y(tick), "right");
    }
    this.label(title, this.left - 8, 5, "right", this.page.theme.text);
  }

  drawTimeAxis() {
    const {model, theme} = this.page;
    const room = this.context.measureText(model.timeText(model.end)).width + 36;
    const [from, to] = [this.view.from, this.view.to].map((place) => this.timeline.timeAt(place) - 0.5);
    let free = -Infinity;  // Beside loops, other steps lie closer than the average.
    for (const tick of multiplesIn(from, to, roundStep((to - from) * room / this.width))) {
      const x = this.x(tick + 0.5);
      if (x < free || x + room / 2 - 18 > this.canvas.clientWidth) continue;
      this.line(x, this.bottom, x, this.bottom + 4, theme.neutral);
      this.label(model.timeText(tick), x, this.bottom + 13, "center");
      free = x + room - 24;
    }
  }

  /** The lines at the peak and at the moment that the user chose. */
  drawMoments() {
    const {moment, theme} = this.page;
    const mark = (time, colour) => {
      const x = this.x(time + 0.5);
      if (x >= this.left && x <= this.right) this.line(x, this.top, x, this.bottom, colour, [4, 3]);
    };
    if (moment.arena === this.arena) mark(moment.time, theme.accent);
    mark(this.arena.peak, theme.peak);
  }

  /** Where the pointer is: as fractions of the plot, and as a time and a number of bytes. */
  locate(event) {
    const bounds = this.canvas.getBoundingClientRect();
    const across = (event.clientX - bounds.left - this.left) / this.width;
    const up = (this.bottom - (event.clientY - bounds.top)) / this.height;
    return {
      across,
      up,
      isInside: across >= 0 && across < 1 && up >= 0 && up <= 1,
      time: this.timeline.timeAt(this.view.from + across * this.view.length),
      bytes: this.bytes.from + up * this.bytes.length,
    };
  }

  zoomAt({across}, factor) {
    if (across >= 0) this.view.zoom(factor, across);
  }

  drag(last, now) {
    this.view.pan(last.across - now.across);
  }

  listen() {
    const {canvas} = this;
    let press = null;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * 30;
      this.zoomAt(this.locate(event), Math.exp(-pixels / 400));
      hideTooltip();
      this.page.draw();
    }, {passive: false});
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button === 0) press = {last: event, isDrag: false};
    });
    // A drag goes on outside the canvas.
    addEventListener("pointermove", (event) => {
      if (!press) return;
      press.isDrag ||= Math.hypot(event.clientX - press.last.clientX, event.clientY - press.last.clientY) > 3;
      if (!press.isDrag) return;
      this.drag(this.locate(press.last), this.locate(event));
      press.last = event;
      hideTooltip();
      this.page.draw();
    });
    addEventListener("pointerup", (event) => {
      if (press && !press.isDrag && this.locate(event).isInside) this.click(this.locate(event));
      press = null;
    });
    addEventListener("pointercancel", () => press = null);
    canvas.addEventListener("pointermove", (event) => {
      hideTooltip();
      if (!press && this.locate(event).isInside) this.hover(event, this.locate(event));
    });
    canvas.addEventListener("pointerleave", hideTooltip);
  }
}
