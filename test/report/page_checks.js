// Added to the end of a page by page_test.cpp, which has the plans and calls one of the `check` functions.
// These act through events, as a user does, and judge by the text and the pixels that a user sees.

const faults = [];
let checks = 0;
addEventListener("error", (event) => faults.push(event.message));

function expect(holds, what) {
  ++checks;
  if (!holds) faults.push(what);
}

function expectText(id, ...parts) {
  const text = byId(id).hidden ? "" : byId(id).innerText.replace(/\s+/g, " ");
  for (const part of parts) expect(text.includes(part), `#${id} lacks "${part}": ${text}`);
}

/** Leaves only the verdict in the document. */
function runChecks(check) {
  try {
    check();
  } catch (error) {
    faults.push(error.stack);
  }
  expect(performance.getEntriesByType("resource").length === 0, "the page loads something");
  document.documentElement.textContent = faults.length ? faults.join("\n") : `passed ${checks} checks`;
}

const mapOf = (index) => [...page.maps.values()][index];

function send(chart, type, time, bytes, more = {}) {
  const bounds = chart.canvas.getBoundingClientRect();
  const place = {clientX: bounds.left + chart.x(time), clientY: bounds.top + chart.y(bytes), bubbles: true};
  chart.canvas.dispatchEvent(new (type === "wheel" ? WheelEvent : PointerEvent)(type, {...place, ...more}));
}

function click(chart, time, bytes) {
  for (const type of ["pointerdown", "pointerup"]) send(chart, type, time, bytes);
}

function clickButton(id, text) {
  [...byId(id).querySelectorAll("button")].find((found) => found.innerText.includes(text)).click();
}

function type(query) {
  byId("search").value = query;
  byId("search").dispatchEvent(new Event("input"));
}

function expectColour(chart, time, bytes, colour) {
  const [pixel] = new Uint32Array(chart.context.getImageData(chart.x(time), chart.y(bytes), 1, 1).data.buffer);
  expect(pixel === pixelOf(colour), `step ${time}, byte ${bytes} is not ${colour}`);
}

function checkPlan() {
  expectText("figures", "All arenas 4.25 KiB", "missed by 1.00 KiB", "Estimated time 1.25×", "1 loop");
  expectText("arenas", "Arena on cpu0 4.00 KiB, 3 buffers", "Arena on cpu1 256 B, 1 buffer");
  expectText("alive", "Alive at the peak on cpu0", "step 1 (conv: b)", "large 2.00 KiB float32 (8, 64) 66.7% small");
  expectText("advice", "--lean would help");
  expectText("dynamic", "found", "its shape depends on data");
  expectText("sweep", "1.00 MiB 1.00×", "4.25 KiB 1.25×");

  const map = mapOf(0);
  const curve = page.charts[0];
  expect(Math.abs((map.x(4) - map.x(3)) / (map.x(1) - map.x(0)) - 2) < 0.01, "a loop is not as wide as its steps");
  expectColour(map, 1.1, 100, page.theme.kinds[0]);
  expectColour(map, 0.1, 100, page.theme.free);
  expectColour(map, 3.1, 3900, page.theme.rows);
  expectColour(curve, 1.2, 2800, page.theme.tint);
  expectColour(curve, 2.2, 1800, page.theme.tint);
  expect(curve.context.getImageData(curve.x(2.2), curve.y(2600), 1, 1).data[3] === 0, "the curve is too high");

  send(map, "pointermove", 2.5, 100);
  expectText("tooltip", "late", "2.00 KiB, steps 1 to 7");
  send(map, "pointermove", 3.9, 3900);
  expectText("tooltip", "window", "384 B, step 3");
  click(map, 1.5, 100);
  expectText("chosen", "large", "float32 (8, 64)", "Made by step 1 conv b", "Read by step 2 relu c",
             "Not forwarded not over 'small': their layouts differ", "late in place");
  clickButton("chosen", "late");
  expectText("chosen", "Made by step 2 relu", "in place, over its input");
  clickButton("chosen", "step 3");
  expectText("alive", "Alive at step 3", "late 2.00 KiB", "This loop runs 2 steps", "first second");
  click(curve, 0.5, 100);
  expectText("alive", "Alive at step 0", "1.00 KiB in 1 tensor");
  dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
  expectText("alive", "Alive at the peak");
  click(map, 0.5, 100);
  expect(byId("chosen").hidden, "a click on free space chooses nothing");

  type("FAR exp");
  expectText("found", "1 tensor found", "far");
  expectColour(map, 1.1, 100, page.theme.dimmed);
  clickButton("found", "far");
  expectText("chosen", "on cpu1");
  type("");

  const light = page.theme;
  byId("theme").click();
  expect(page.theme.free !== light.free && page.theme.kinds[0] !== light.kinds[0], "the theme stays");
  expectColour(map, 1.1, 100, page.theme.kinds[0]);

  const before = map.x(2);
  send(map, "wheel", 2, 1000, {deltaY: -200});
  expect(page.view.length < 6 && map.bytes.length < 3000, "the wheel does not zoom");
  expect(Math.abs(map.x(2) - before) < 2, "what is under the pointer moves");
  const from = page.view.from;
  send(map, "pointerdown", 3, 1000);
  send(map, "pointermove", 2, 1000);
  send(map, "pointerup", 3, 1000);
  expect(Math.abs(page.view.from - from - 1) < 0.05, "a drag does not pan");
  byId("zoom-fit").click();
  expect(page.view.length === 9 && map.bytes.length === 4096, "not everything is shown");
}

function checkNames() {
  // Escaped where it would end the element that holds these checks.
  const name = "\x3c/script>\x3c!--<img src=x onerror=alert(1)>&amp;{{data}}\\x1b\\xff\\xe2\\x80\\xaeé";
  expect(byId("colouring").value === "size", "one operator would colour everything");
  byId("colouring").value = "operator";
  byId("colouring").dispatchEvent(new Event("change"));
  type("<img");
  clickButton("found", "img");
  send(mapOf(0), "pointermove", 0.5, 10);
  for (const id of ["title", "legend", "found", "alive", "chosen", "tooltip", "advice", "dynamic"]) {
    expectText(id, name);
  }
  expect(document.title.startsWith(name), "the title differs");
  expect(document.images.length === 0, "a name became an element");
}

function checkPlacement() {
  expectText("figures", "Height 768 B", "Capacity 512 B exceeded by 256 B", "infeasible");
  expectText("alive", "768 B in 2 buffers at step 1,700,000,000,000,000,003", "gappy 512 B");
  const map = mapOf(0);
  const colour = page.theme.ramp.at(-1);
  expectColour(map, 0.2, 400, colour);
  expectColour(map, 1.2, 400, page.theme.free);
  expectColour(map, 2.1, 20, colour);
  expectColour(map, 2.1, 400, page.theme.free);
  click(map, 3.5, 700);
  expectText("chosen", "top", "Size 256 B", "Offset 512");
}

function checkManyBuffers() {
  expectText("arenas", "60,000 buffers");
  expect(document.querySelectorAll("*").length < 300, "the document grows with the buffers");
  type("b");
  expectText("found", "60,000 buffers found", "and 59,994 more");
  clickButton("found", "more");
  expectText("found", "and 59,894 more");
  type("b12345");
  clickButton("found", "b12345");
  expectText("chosen", "Offset 22,080", "steps 12,345 to 13,344");
  clickButton("chosen", "Close");
  send(mapOf(0), "dblclick", 12_845, 22_112);
  expect(mapOf(0).bytes.length === 320, "a double click does not zoom to the buffer");
}

function checkEmpty() {
  expect(roundedBytes(2176) === "2.12 KiB", "sizes are rounded otherwise than in the text");
  expectText("arenas", "nothing is ever alive");
  type("x");
  expectText("found", "0 ");
  for (const id of ["zoom-in", "theme"]) byId(id).click();
  dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
}
