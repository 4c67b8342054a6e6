// What the user has chosen, and the controls that change it.

/** Fills a panel, or hides it if there is nothing to show. */
function showPanel(id, contents) {
  byId(id).hidden = !contents;
  fill(byId(id), contents);
}

class Page {
  constructor(model) {
    this.model = model;
    this.view = new Span(model.timeline.placeOf(model.end));
    this.chosen = null;  // A tensor.
    this.found = null;   // During a search, the set of buffers that match.
    const largest = model.arenas.filter((arena) => !arena.isEmpty).sort((a, b) => b.bytes - a.bytes)[0];
    this.moment = {arena: largest, time: largest?.peak};
    this.charts = [];
    this.maps = new Map();

    this.showOverview();
    fill(byId("arenas"), model.arenas.map((arena) => this.addArena(arena)));
    this.listen();
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    prefersDark.addEventListener("change", () => this.setTheme(prefersDark.matches));
    this.setTheme(prefersDark.matches);
    // Also called for a change of the legend's height.
    new ResizeObserver(() => this.draw()).observe(byId("arenas"));
  }

  showOverview() {
    const {title, figures, advice, dynamic, sweep, parts, streaming, limits, isPlan} = this.model;
    if (title) document.title = `${title} \u00b7 inlay`;
    fill(byId("title"), title);
    fill(byId("figures"), figures.map(({label, value, note}) => element(
        "div", {}, element("dt", {}, label), element("dd", {className: "value"}, value),
        element("dd", {className: "faint"}, note))));
    const colourings = Object.keys(COLOURINGS).filter((name) => isPlan || name !== "operator");
    fill(byId("colouring"), colourings.map((name) => element("option", {}, name)));
    byId("colouring").value = firstColouring(this.model);
    byId("search").placeholder = isPlan ? "Search names, shapes and operators" : "Search ids";
    showPanel("advice", advice.length > 0 && advicePanel(advice));
    showPanel("dynamic", dynamic.length > 0 && dynamicPanel(dynamic));
    showPanel("process", parts.length > 0 && processPanel(parts, streaming));
    showPanel("limits", limits.length > 0 && limitsPanel(limits));
    showPanel("sweep", sweep.length > 0 && sweepPanel(sweep));
  }

  addArena(arena) {
    const contents = arena.isEmpty ? "nothing is ever alive in it"
                                   : `${roundedBytes(arena.bytes)}, ${countOf(arena.buffers.length, "buffer")}`;
    const title = element("h2", {}, arena.name ? `Arena on ${arena.name}` : "Placement", " ", faint(contents));
    if (arena.isEmpty) return element("div", {className: "arena empty"}, title);
    const charts = [new LiveCurve(this, arena), new ArenaMap(this, arena)];
    this.charts.push(...charts);
    this.maps.set(arena, charts[1]);
    return element("div", {className: "arena"}, title, charts.map((chart) => chart.canvas));
  }

  draw() {
    for (const chart of this.charts) chart.draw();
    for (const row of document.querySelectorAll(".row")) row.ariaCurrent = row.tensor === this.chosen;
  }

  setTheme(isDark) {
    this.isDark = isDark;
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    fill(byId("theme"), isDark ? "Light" : "Dark");
    this.theme = readTheme();
    this.recolour();
  }

  recolour() {
    const {colourOf, legend} = COLOURINGS[byId("colouring").value](this.model, this.theme);
    this.colourOf = colourOf;
    const pixels = new Map(Object.values(this.theme).flat().map((colour) => [colour, pixelOf(colour)]));
    for (const buffer of this.model.buffers) buffer.pixel = pixels.get(colourOf(buffer));
    fill(byId("legend"), this.charts.length > 0 && legend);
    showPanel("alive", this.moment.arena && alivePanel(this, this.moment));
    this.draw();
  }

  choose(tensor) {
    this.chosen = tensor;
    showPanel("chosen", tensor && chosenPanel(this, tensor));
    if (tensor) {
      const {arena, lower, upper, offset, size} = tensor.buffer;
      this.reveal(lower, upper);
      this.maps.get(arena)?.bytes.reveal(offset, offset + size);
      byId("panels").scrollTop = 0;
    }
    this.draw();
  }

  reveal(from, to) {
    this.view.reveal(this.model.timeline.placeOf(from), this.model.timeline.placeOf(to));
  }

  zoomTo(buffer) {
    this.maps.get(buffer.arena)?.zoomTo(buffer);
  }

  showMoment(arena, time) {
    this.moment = {arena, time};
    this.reveal(time, time + 1);
    showPanel("alive", alivePanel(this, this.moment));
    byId("alive").scrollIntoView({block: "nearest"});
    this.draw();
  }

  search(query) {
    const tensors = query.trim() ? this.model.search(query) : null;
    this.found = tensors && new Set(tensors.map((tensor) => tensor.buffer));
    showPanel("found", tensors && foundPanel(this, tensors));
    this.draw();
  }

  /** Changes the spans of time and of offsets alike. */
  changeView(change) {
    [this.view, ...[...this.maps.values()].map((map) => map.bytes)].forEach(change);
    this.draw();
  }

  listen() {
    const search = byId("search");
    const zoomIn = byId("zoom-in").onclick = () => this.changeView((span) => span.zoom(2));
    const zoomOut = byId("zoom-out").onclick = () => this.changeView((span) => span.zoom(0.5));
    const fit = byId("zoom-fit").onclick = () => this.changeView((span) => span.fit());
    byId("theme").onclick = () => this.setTheme(!this.isDark);
    byId("colouring").onchange = () => this.recolour();
    search.oninput = () => this.search(search.value);
    search.onkeydown = (event) => event.key === "Enter" ? byId("found").querySelector(".row")?.click() : true;

    const stepBy = (steps) => () => {
      const {arena, time} = this.moment;
      if (arena) this.showMoment(arena, Math.max(0, Math.min(time + steps, this.model.end - 1)));
    };
    const keys = new Map([
      ["+", zoomIn], ["=", zoomIn], ["-", zoomOut], ["0", fit], ["ArrowLeft", stepBy(-1)], ["ArrowRight", stepBy(1)],
      ["/", () => search.focus()], ["Escape", () => this.choose(null)],
    ]);
    addEventListener("keydown", (event) => {
      const isForOthers = event.ctrlKey || event.metaKey || event.altKey || event.target.matches?.("input, select");
      if (isForOthers || !keys.has(event.key)) return;
      event.preventDefault();
      keys.get(event.key)();
    });
  }
}

const page = new Page(new Model(JSON.parse(byId("data").textContent)));
