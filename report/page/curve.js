// The bytes that are alive at each step, with the lower bound and the peak.

class LiveCurve extends Chart {
  constructor(page, arena) {
    const label = "The bytes that are alive at each step";
    super(page, arena, {className: "curve", label, bytes: new Span(arena.lowerBound), bottomMargin: 14});
  }

  paint() {
    const {theme} = this.page;
    this.drawByteAxis("alive", 26);
    this.inPlot(() => this.drawCurve());
    this.line(this.left, this.bottom, this.right, this.bottom, theme.neutral);
    this.line(this.left, this.top, this.right, this.top, theme.faint, [2, 3]);
    this.drawMoments();
    this.drawCaptions();
  }

  /** The most that is alive under each column of pixels, so that no spike is lost. */
  columnPeaks(columns) {
    const {times, bytes} = this.arena.curve;
    const peaks = new Float64Array(columns);
    const columnOf = (time) => (this.x(time) - this.left) / this.width * columns;
    for (let i = 0; i + 1 < times.length; ++i) {
      const from = columnOf(times[i]);
      const to = columnOf(times[i + 1]);
      if (to <= 0 || from >= columns) continue;
      const first = Math.min(Math.max(Math.round(from), 0), columns - 1);
      const end = Math.min(Math.max(Math.round(to), first + 1), columns);
      for (let column = first; column < end; ++column) peaks[column] = Math.max(peaks[column], bytes[i]);
    }
    return peaks;
  }

  drawCurve() {
    const {context, page: {theme}} = this;
    const peaks = this.columnPeaks(Math.ceil(this.width * devicePixelRatio));
    context.beginPath();
    context.moveTo(this.left - 2, this.bottom + 4);
    context.lineTo(this.left - 2, this.y(peaks[0]));
    peaks.forEach((bytes, column) => {
      if (column === 0 || bytes === peaks[column - 1]) return;
      context.lineTo(this.left + column / devicePixelRatio, this.y(peaks[column - 1]));
      context.lineTo(this.left + column / devicePixelRatio, this.y(bytes));
    });
    context.lineTo(this.right + 2, this.y(peaks.at(-1)));
    context.lineTo(this.right + 2, this.bottom + 4);
    context.fillStyle = theme.tint;
    context.fill();
    context.strokeStyle = theme.accent;
    context.lineWidth = 1.25;
    context.lineJoin = "round";
    context.stroke();
  }

  drawCaptions() {
    const {arena, context, page: {model, theme}} = this;
    const x = this.x(arena.peak + 0.5);
    const isLeft = x < this.left + this.width * 0.6;
    const bound = `lower bound ${roundedBytes(arena.lowerBound)}`;
    this.label(bound, isLeft ? this.right : this.left, 7, isLeft ? "right" : "left");
    if (x < this.left || x > this.right) return;
    context.fillStyle = theme.peak;
    context.beginPath();
    context.arc(Math.floor(x) + 0.5, this.y(arena.liveBytesAt(arena.peak)), 3.5, 0, 2 * Math.PI);
    context.fill();
    const peak = `peak at step ${model.timeText(arena.peak)}`;
    const half = context.measureText(peak).width / 2;
    this.label(peak, Math.min(Math.max(x, this.left + half), this.right - half), 7, "center", theme.peak);
  }

  hover(event, point) {
    const {model} = this.page;
    const time = Math.floor(point.time);
    const step = model.steps[time];
    showTooltip(event, `${roundedBytes(this.arena.liveBytesAt(time))} alive at step ${model.timeText(time)}`,
                step && faint(`${step.op}: ${step.name}`));
  }

  click(point) {
    this.page.showMoment(this.arena, Math.floor(point.time));
  }
}
