// The plan or placement that page.cpp wrote into the page, and the questions that are asked of it.
// Ranges of time and of bytes are half open. Times count from `origin`, which may be too large for a Number.

/** The boxes [from, to, low, high] in which a buffer takes room. */
function boxesOf({lower, upper, offset, size}, gaps) {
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
  const written = buffer.tensors.filter((tensor) => tensor.step <= time && tensor.kind !== "view");
  return written.reduce((latest, tensor) => tensor.step > latest.step ? tensor : latest,
                        written[0] ?? buffer.tensors[0]);
}

class Arena {
  constructor({name, bytes, lower_bound, capacity, peak, buffers}) {
    Object.assign(this, {name, bytes, lowerBound: lower_bound, capacity});
    this.buffers = buffers.map(([lower, upper, offset, size, tensors, gaps = []]) => {
      const buffer = {arena: this, lower, upper, offset, size, tensors};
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
      const box = buffer.boxes.find(([from, to]) => from <= time && time < to);
      if (box) alive.push({tensor: tensorAt(buffer, time), bytes: box[3] - box[2]});
    }
    return alive.sort((a, b) => b.bytes - a.bytes);
  }

  /** The smallest buffer at a point, where each counts as at least `leastTime` by `leastBytes`. */
  bufferAt(time, offset, leastTime, leastBytes) {
    const covers = (from, to, least, at) => Math.abs(at - (from + to) / 2) <= Math.max(to - from, least) / 2;
    return this.buffers.findLast((buffer) => buffer.boxes.some(
        ([from, to, low, high]) => covers(from, to, leastTime, time) && covers(low, high, leastBytes, offset)));
  }
}

class Model {
  constructor(data) {
    Object.assign(this, {steps: [], advice: [], dynamic: [], sweep: []}, data);
    this.isPlan = "steps" in data;
    this.noun = this.isPlan ? "tensor" : "buffer";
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
