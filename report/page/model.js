// The plan or placement that page.cpp wrote into the page, and the questions that are asked of it.
// Ranges of time and of bytes are half open. Times count from `origin`, which may be too large for a Number.

/** The boxes [from, to, low, high] in which a buffer takes room. */
function boxesOf({lower, upper, offset, size}, gaps) {
  if (!gaps) return lower < upper && size > 0 ? [[lower, upper, offset, offset + size]] : [];
  const boxes = [];
  let time = lower;
  for (const [from, to, low, high] of gaps.sort((a, b) => a[0] - b[0])) {
    boxes.push([time, from, offset, offset + size], [from, to, offset + low, offset + high]);
    time = to;
  }
  boxes.push([time, upper, offset, offset + size]);
  return boxes.filter(([from, to, low, high]) => from < to && low < high);
}

/** `bytes[i]` are alive from `times[i]` until the next of the times. */
function liveCurve(buffers) {
  const changes = new Map();
  const change = (time, bytes) => changes.set(time, (changes.get(time) ?? 0) + bytes);
  for (const buffer of buffers) {
    for (const [from, to, low, high] of buffer.boxes) {
      change(from, high - low);
      change(to, low - high);
    }
  }
  const times = Float64Array.from(changes.keys()).sort();
  let live = 0;
  return {times, bytes: times.map((time) => live += changes.get(time))};
}

/** The tensor that a buffer holds by that time, of those that it holds in turn. */
function tensorAt(buffer, time) {
  const isLater = (tensor, latest) => tensor.kind === "in_place" && tensor.step > latest.step && tensor.step <= time;
  return buffer.tensors.reduce((latest, tensor) => isLater(tensor, latest) ? tensor : latest);
}

class Arena {
  constructor({name, bytes, lower_bound, capacity, peak, buffers}) {
    Object.assign(this, {name, bytes, lowerBound: lower_bound, capacity});
    this.buffers = buffers.map(([lower, upper, offset, size, tensors, gaps]) => {
      const buffer = {arena: this, lower, upper, offset, size, tensors, boxes: null, pixel: 0};
      buffer.boxes = boxesOf(buffer, gaps);
      for (const tensor of tensors) tensor.buffer = buffer;
      return buffer;
    });
    // Small ones are drawn last, so that none is hidden where several share a pixel.
    this.buffers.sort((a, b) => b.size - a.size);
    this.curve = liveCurve(this.buffers);
    const highest = this.curve.bytes.reduce((a, b) => Math.max(a, b), 0);
    this.peak = peak ?? this.curve.times[this.curve.bytes.indexOf(highest)];
    this.isEmpty = highest === 0;
  }

  liveBytesAt(time) {
    return this.curve.bytes[this.curve.times.findLastIndex((start) => start <= time)] ?? 0;
  }

  /** As {tensor, bytes}, largest first. */
  aliveAt(time) {
    const alive = [];
    for (const buffer of this.buffers) {
      if (time < buffer.lower || time >= buffer.upper) continue;
      const box = buffer.boxes.find(([from, to]) => from <= time && time < to);
      if (box) alive.push({tensor: tensorAt(buffer, time), bytes: box[3] - box[2]});
    }
    return alive.sort((a, b) => b.bytes - a.bytes);
  }

  /** The smallest buffer at a point, where each counts as at least `leastTime` by `leastBytes`. */
  bufferAt(time, offset, leastTime, leastBytes) {
    const covers = (from, to, least, at) => Math.abs(at - (from + to) / 2) <= Math.max(to - from, least) / 2;
    const isHit = ([from, to, low, high]) => covers(from, to, leastTime, time) && covers(low, high, leastBytes, offset);
    return this.buffers.findLast(
        (buffer) => covers(buffer.lower, buffer.upper, leastTime, time) && buffer.boxes.some(isHit));
  }
}

/** Where times lie along the axis: a step takes one unit of it, and a loop one for each step inside it. */
class Timeline {
  constructor(steps) {
    this.hasLoops = steps.some((step) => step.body);
    this.starts = [0];
    for (const step of steps) this.starts.push(this.starts.at(-1) + (step.body?.length ?? 1));
  }

  placeOf(time) {
    if (!this.hasLoops) return time;
    const step = Math.max(0, Math.min(Math.floor(time), this.starts.length - 2));
    return this.starts[step] + (time - step) * (this.starts[step + 1] - this.starts[step]);
  }

  timeAt(place) {
    if (!this.hasLoops) return place;
    const step = Math.max(0, Math.min(this.starts.findLastIndex((start) => start <= place), this.starts.length - 2));
    return step + (place - this.starts[step]) / (this.starts[step + 1] - this.starts[step]);
  }
}

class Model {
  constructor(data) {
    Object.assign(this, {steps: [], advice: [], dynamic: [], sweep: [], parts: [], limits: []}, data);
    this.isPlan = "steps" in data;
    this.noun = this.isPlan ? "tensor" : "buffer";
    this.timeline = new Timeline(this.steps);
    this.origin = BigInt(data.origin ?? 0);
    this.arenas = data.arenas.map((arena) => new Arena(arena));
    this.buffers = this.arenas.flatMap((arena) => arena.buffers);
    this.end = this.buffers.reduce((end, buffer) => Math.max(end, buffer.upper), Math.max(this.steps.length, 1));
  }

  timeText(time) {
    return grouped(this.origin + BigInt(time));
  }

  lifetimeText({lower, upper}) {
    if (upper <= lower) return "never";
    return upper === lower + 1 ? `step ${this.timeText(lower)}`
                               : `steps ${this.timeText(lower)} to ${this.timeText(upper - 1)}`;
  }

  /** The tensors whose name, type or producer holds every word of the query, largest first. */
  search(query) {
    const words = query.toLowerCase().split(/\s+/);
    const matches = (tensor) => {
      const step = this.steps[tensor.step];
      tensor.searched ??= [tensor.name, tensor.type, step?.op, step?.name].join("\n").toLowerCase();
      return words.every((word) => tensor.searched.includes(word));
    };
    return this.buffers.flatMap((buffer) => buffer.tensors.filter(matches))
        .sort((a, b) => b.buffer.size - a.buffer.size);
  }
}
