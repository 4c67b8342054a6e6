// An arena as a map of time against offset.

class ArenaMap extends Chart {
  constructor(page, arena) {
    const label = "Each buffer's lifetime and place in the arena";
    super(page, arena, {className: "map", label, bytes: new Span(arena.bytes), bottomMargin: 24});
    this.canvas.addEventListener("dblclick", (event) => this.zoomTo(this.bufferAt(this.locate(event))));
  }

  paint() {
    const roomy = this.drawBuffers();
    this.drawMoments();
    this.inPlot(() => {
      for (const [buffer, box] of roomy) this.annotate(buffer, box);
      if (this.page.chosen?.buffer.arena === this.arena) this.drawChosen(this.page.chosen);
    });
    this.drawByteAxis("offset", 44);
    this.drawTimeAxis();
    this.drawLoops();
    if (this.arena.capacity < this.arena.bytes) this.drawCapacity();
  }

  /**
   * Writes pixels itself: tens of thousands of calls of `fillRect` would take too long for a frame.
   * Returns the boxes that have room for text, as [buffer, box].
   */
  drawBuffers() {
    const {view, timeline, bytes, page: {found, theme}} = this;
    const scale = devicePixelRatio;
    const width = Math.ceil(this.width * scale);
    const height = Math.ceil(this.height * scale);
    if (this.image?.width !== width || this.image?.height !== height) this.image = new ImageData(width, height);
    const pixels = new Uint32Array(this.image.data.buffer).fill(pixelOf(theme.free));
    const across = width / view.length;
    const up = height / bytes.length;
    const seam = Math.round(scale);
    const roomy = [];

    // However small a box is, it gets `least` pixels each way. One that can spare it leaves a seam.
    const drawBox = (buffer, box, pixel, least) => {
      const from = timeline.placeOf(box[0]);
      const to = timeline.placeOf(box[1]);
      if (to <= view.from || from >= view.to || box[3] <= bytes.from || box[2] >= bytes.to) return;
      const left = Math.max(0, Math.min(Math.round((from - view.from) * across), width - least));
      const top = Math.max(0, Math.min(Math.round((bytes.to - box[3]) * up), height - least));
      let right = Math.min(width, Math.max(Math.round((to - view.from) * across), left + least));
      let bottom = Math.min(height, Math.max(Math.round((bytes.to - box[2]) * up), top + least));
      if (right - left > 3 * seam) right -= seam;
      if (bottom - top > 3 * seam) bottom -= seam;
      if (right - left > 16) {
        for (let row = top; row < bottom; ++row) pixels.fill(pixel, row * width + left, row * width + right);
      } else {
        for (let row = top; row < bottom; ++row) {
          for (let column = left; column < right; ++column) pixels[row * width + column] = pixel;
        }
      }
      if (Math.min(right - left, bottom - top) > 12 * scale) roomy.push([buffer, box]);
    };
    const dimmed = pixelOf(theme.dimmed);
    for (const buffer of this.arena.buffers) {
      if (found?.has(buffer)) continue;
      for (const box of buffer.boxes) drawBox(buffer, box, found ? dimmed : buffer.pixel, 1);
    }
    for (const buffer of found ?? []) {
      if (buffer.arena !== this.arena) continue;
      for (const box of buffer.boxes) drawBox(buffer, box, buffer.pixel, 3 * seam);
    }
    this.context.putImageData(this.image, Math.round(this.left * scale), Math.round(this.top * scale));
    return roomy;
  }

  /** As much of a box as is in view, and a little more, so that no false edge is drawn. */
  rectangleOf([from, to, low, high]) {
    const x = Math.max(this.x(from), this.left - 3);
    const y = Math.max(this.y(high), this.top - 3);
    return {x, y, width: Math.min(this.x(to), this.right + 3) - x, height: Math.min(this.y(low), this.bottom + 3) - y};
  }

  /** Labels a box, with a part of it for each tensor that is written over the one before. */
  annotate(buffer, [from, to, low, high]) {
    const {found, theme} = this.page;
    if (found && !found.has(buffer)) return;
    const overwrites = buffer.tensors.filter(({kind, step}) => kind === "in_place" && step > from && step < to);
    const hasRoom = (this.x(to) - this.x(from)) / (overwrites.length + 1) > 20;
    const starts = [from, ...(hasRoom ? overwrites.map(({step}) => step) : [])];
    starts.forEach((start, index) => {
      const part = this.rectangleOf([start, starts[index + 1] ?? to, low, high]);
      if (part.width <= 0) return;
      if (index > 0) this.line(part.x, part.y, part.x, part.y + part.height - 2, `${theme.free}b0`, [2, 2]);
      const tensor = tensorAt(buffer, start);
      // PyTorch ends most names so, which would leave little room for what tells them apart.
      const name = tensor.name.replace(/_output_0(?=$|:)/, "");
      this.writeInside(part, name, briefBytes(high - low), this.page.colourOf(buffer));
    });
  }

  /** Writes as much of the name and the size as fits, upwards if the rectangle is tall and narrow. */
  writeInside({x, y, width, height}, name, size, background) {
    const {context, page: {theme}} = this;
    const wanted = Math.max(context.measureText(name).width, context.measureText(size).width);
    const isUpright = height > width && width < Math.min(wanted + 10, 130);
    const [length, depth] = isUpright ? [height, width] : [width, height];
    const fits = (text) => context.measureText(text).width < length - 8;
    if (depth < 13 || !fits(size)) return;
    let kept = Math.min(name.length, Math.floor(length / 4));
    const ending = () => kept === name.length ? name : `\u2026${name.slice(-kept)}`;
    while (kept > 1 && !fits(ending())) --kept;
    const lines = kept < Math.min(name.length, 16) ? [size] : depth < 33 ? [ending()] : [ending(), size];
    context.save();
    context.translate(Math.round(x + width / 2), Math.round(y + height / 2));
    if (isUpright) context.rotate(-Math.PI / 2);
    lines.forEach((text, line) => {
      const middle = (line - (lines.length - 1) / 2) * 13;
      const half = context.measureText(text).width / 2;
      context.fillStyle = background;  // Hides the peak's line behind the text.
      context.fillRect(-half, middle - 5.5, 2 * half, 11);
      this.label(text, 0, middle, "center", text === size ? `${theme.text}c0` : theme.text);
    });
    context.restore();
  }

  /** An outline, with a filled dot at the step that writes the tensor and a ring at each that reads it. */
  drawChosen(tensor) {
    const {context, page: {theme}} = this;
    context.strokeStyle = theme.text;
    context.lineWidth = 1.5;
    for (const box of tensor.buffer.boxes) {
      const {x, y, width, height} = this.rectangleOf(box);
      if (width > 0 && height > 0) context.strokeRect(x - 1, y - 0.5, width + 1.5, height + 0.5);
    }
    if (!this.page.model.isPlan) return;
    const {offset, size} = tensor.buffer;
    const y = Math.min(this.y(offset + size) + 10, this.y(offset + size / 2));
    const dot = (step, colour) => {
      context.fillStyle = colour;
      context.beginPath();
      context.arc(this.x(step + 0.5), y, 3.5, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    };
    for (const step of tensor.readers) dot(step, theme.card);
    dot(tensor.step, theme.text);
  }

  drawCapacity() {
    const y = this.y(this.arena.capacity);
    const {peak} = this.page.theme;
    this.inPlot(() => {
      this.context.fillStyle = `${peak}22`;
      this.context.fillRect(this.left, this.top, this.width, y - this.top);
      this.line(this.left, y, this.right, y, peak);
    });
    this.label(`shaded: over the capacity of ${briefBytes(this.arena.capacity)}`, this.right, 7, "right", peak);
  }

  /** A band above each step that is a loop. */
  drawLoops() {
    const {context, page: {model, theme}} = this;
    model.steps.forEach(({body}, step) => {
      if (!body || this.x(step + 1) <= this.left || this.x(step) >= this.right) return;
      const x = Math.max(this.x(step), this.left);
      const width = Math.max(Math.min(this.x(step + 1), this.right) - x - 1, 1);
      context.fillStyle = theme.rows;
      context.fillRect(x, this.top - 5, width, 3);
      const text = [`loop of ${countOf(body.length, "step")}`, "loop"]
          .find((text) => context.measureText(text).width < width);
      if (text) this.label(text, x + width / 2, 6, "center");
    });
  }

  bufferAt({time, bytes}) {
    const threePixelsOn = this.timeline.timeAt(this.timeline.placeOf(time) + 3 * this.view.length / this.width);
    return this.arena.bufferAt(time, bytes, threePixelsOn - time, 3 * this.bytes.length / this.height);
  }

  zoomTo(buffer) {
    if (!buffer) return;
    const from = this.timeline.placeOf(buffer.lower);
    const length = this.timeline.placeOf(buffer.upper) - from;
    this.view.show(from - length - 2, 3 * length + 4);
    this.bytes.show(buffer.offset - 2 * buffer.size, 5 * buffer.size);
    this.page.draw();
  }

  zoomAt(point, factor) {
    super.zoomAt(point, factor);
    if (point.up >= 0) this.bytes.zoom(factor, point.up);
  }

  drag(last, now) {
    super.drag(last, now);
    this.bytes.pan(last.up - now.up);
  }

  hover(event, point) {
    const buffer = this.bufferAt(point);
    if (!buffer) return;
    const tensor = tensorAt(buffer, point.time);
    showTooltip(event, element("b", {}, tensor.name), tensor.type,
                faint(`${roundedBytes(buffer.size)}, ${this.page.model.lifetimeText(buffer)}`));
  }

  click(point) {
    const buffer = this.bufferAt(point);
    this.page.choose(buffer ? tensorAt(buffer, point.time) : null);
  }
}
