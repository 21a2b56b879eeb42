// The two trees that a flame graph draws. A box's children are made only when they are asked for.

/** @import { State } from "./address.js" */
/** @import { Graph } from "./graph.js" */
/** @import { Samples } from "./selection.js" */
/** @typedef {Record<"width" | "period" | "samples" | "before", Float64Array>} Weights */
/** @typedef {CallTree | InvertedTree} Tree */

export class Box {
  depth = 0;
  width = 0;
  period = 0;
  samples = 0;
  before = 0;
  marked = 0; // the part of its width in which it, or a box below it, matches the search
  guessed = false;
  /** @type {number[]} */
  nodes = []; // in the call tree
  first = 0; // in the inverted tree, its part of the list of ends
  count = 0;
  /** @type {Partial<State>} */
  address = {}; // the state that zooms into it
  /** @type {Box[] | null} */
  #children = null;

  /** @param {Tree} tree @param {Box | null} parent @param {number} call */
  constructor(tree, parent, call) {
    this.tree = tree;
    this.parent = parent;
    this.call = call;
    if (parent) this.depth = parent.depth + 1;
  }

  /** @param {Weights} weights @param {number} index */
  add(weights, index) {
    this.width += weights.width[index];
    this.period += weights.period[index];
    this.samples += weights.samples[index];
    this.before += weights.before[index];
  }

  /** @returns {Box[]} */
  get children() {
    this.#children ??= this.tree.expand(this);
    return this.#children;
  }
}

/** The calls that lead to the call tree's zoom. @param {Graph} graph @param {State} state */
export function zoomPath(graph, { zoom, inlined }) {
  const path = [];
  for (let node = graph.shown(zoom, inlined); node; node = graph.shown(graph.callers[node], inlined)) {
    path.push(graph.nodeCalls[node]);
  }
  return path.reverse();
}

/** The same for the inverted tree. @param {Graph} graph @param {State} state */
export function invertedPath(graph, { end, via, inlined }) {
  if (end < 0) return [];
  const path = [graph.endCalls[end]];
  let node = graph.shown(graph.endCallers[end], inlined);
  for (; via && node >= via; node = graph.shown(graph.callers[node], inlined))
    path.push(graph.nodeCalls[node]);
  return path;
}

/** A zoom outlives its samples, as an empty box. @param {Box} root @param {number[]} path */
export function follow(root, path) {
  let box = root;
  for (const call of path) {
    box = box.children.find((child) => child.call === call) ?? new Box(root.tree, box, call);
  }
  return box;
}

/**
 * Each tree shows only the stacks that the other one is zoomed into.
 * @param {Samples} samples @param {State} state @param {Uint8Array | null} matches by call
 * @returns {Tree}
 */
export function buildTree(samples, state, matches) {
  const { graph, period, before } = samples;
  const weights = { width: samples.widths(state.swapped), period, samples: samples.samples, before };
  const [Shown, Other] = state.inverted ? [InvertedTree, CallTree] : [CallTree, InvertedTree];
  const path = (state.inverted ? zoomPath : invertedPath)(graph, state);
  if (!path.length) return new Shown(graph, weights, state.inlined, matches);
  const other = new Other(graph, weights, state.inlined, null);
  const ends = other.endsIn(follow(other.root, path));
  /** @param {Float64Array} values */
  const narrow = (values) => {
    const kept = new Float64Array(values.length);
    for (const end of ends) kept[end] = values[end];
    return kept;
  };
  const narrowed = Object.fromEntries(Object.entries(weights).map(([key, values]) => [key, narrow(values)]));
  return new Shown(graph, /** @type {Weights} */ (narrowed), state.inlined, matches);
}

/** For each node, whether it or a caller matches. @param {Graph} graph @param {Uint8Array} matches */
export function coveredNodes({ callers, nodeCalls }, matches) {
  const covered = new Uint8Array(callers.length);
  for (let node = 1; node < covered.length; node++)
    covered[node] = matches[nodeCalls[node]] | covered[callers[node]];
  return covered;
}

// From the outermost callers inwards. Siblings go by name, so that two graphs can be compared.
class CallTree {
  /** @param {Graph} graph @param {Weights} byEnd @param {boolean} inlined @param {Uint8Array | null} matches */
  constructor(graph, byEnd, inlined, matches) {
    this.graph = graph;
    this.inlined = inlined;
    const period = graph.totals(byEnd.period);
    const width = byEnd.width === byEnd.period ? period : graph.totals(byEnd.width);
    const before = graph.hasBaseline ? graph.totals(byEnd.before) : new Float64Array(period.length);
    this.weights = { width, period, samples: graph.totals(byEnd.samples), before };
    this.marked = new Float64Array(width.length);
    for (let node = matches ? width.length - 1 : 0; node > 0; node--) {
      if (matches?.[graph.nodeCalls[node]]) this.marked[node] = width[node];
      this.marked[graph.callers[node]] += this.marked[node];
    }
    this.root = new Box(this, null, -1);
    this.#addNode(this.root, 0);
  }

  /** @param {Box} box @param {number} node */
  #addNode(box, node) {
    box.add(this.weights, node);
    box.marked += this.marked[node];
    box.guessed ||= this.graph.guessed[node] === 1;
    if (box.nodes.push(node) === 1) box.address = { zoom: node };
  }

  /** @param {Box} parent */
  expand(parent) {
    const { calls, nodeCalls, limits, isInlined } = this.graph;
    const { period, before } = this.weights;
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    for (const caller of parent.nodes) {
      for (let node = caller + 1; node < limits[caller]; ) {
        const call = nodeCalls[node];
        const hasWeight = period[node] > 0 || before[node] > 0;
        if (hasWeight && !this.inlined && isInlined[call]) {
          node++;
          continue;
        }
        if (hasWeight) {
          const box = boxes.get(call) ?? new Box(this, parent, call);
          boxes.set(call, box);
          this.#addNode(box, node);
        }
        node = limits[node];
      }
    }
    return [...boxes.values()].sort((a, b) => (calls[a.call].name < calls[b.call].name ? -1 : 1));
  }

  /** @param {Box} box */
  endsIn(box) {
    const { limits, endNodes } = this.graph;
    const inside = new Uint8Array(limits.length);
    for (const node of box.nodes) inside.fill(1, node, limits[node]);
    return [...endNodes.keys()].filter((end) => inside[endNodes[end]]);
  }
}

// From the sampled symbols outwards, the heaviest first. Expanding a box sorts its part of `ends`
// by child, and moves each of those on to its next caller.
class InvertedTree {
  /** @param {Graph} graph @param {Weights} byEnd @param {boolean} inlined @param {Uint8Array | null} matches */
  constructor(graph, byEnd, inlined, matches) {
    this.graph = graph;
    this.weights = byEnd;
    this.inlined = inlined;
    this.matches = matches ?? new Uint8Array(graph.calls.length);
    this.covered = matches ? coveredNodes(graph, matches) : new Uint8Array(graph.callers.length);
    /** @type {(Box | null)[]} */
    this.boxOfCall = new Array(graph.calls.length).fill(null);
    this.ends = new Int32Array(graph.endNodes.length);
    this.spare = new Int32Array(graph.endNodes.length);
    // By end: the call of its next box or -1, and the node that has that call.
    this.nextCalls = Int32Array.from(graph.endCalls);
    this.nextNodes = new Int32Array(graph.endNodes.length);
    this.root = new Box(this, null, -1);
    this.root.address = { end: -1, via: 0 };
    for (let end = 0; end < graph.endNodes.length; end++) {
      if (!byEnd.period[end] && !byEnd.before[end]) continue;
      this.ends[this.root.count++] = end;
      this.root.add(byEnd, end);
    }
    for (const box of this.root.children) this.root.marked += box.marked;
  }

  /** @param {Box} parent */
  expand(parent) {
    const { graph, weights, boxOfCall, ends, spare, nextCalls, nextNodes, matches, covered } = this;
    const limit = parent.first + parent.count;
    const boxes = [];
    for (let index = parent.first; index < limit; index++) {
      const end = ends[index];
      const call = nextCalls[end];
      if (call < 0) continue;
      const node = nextNodes[end];
      let box = boxOfCall[call];
      if (!box) {
        box = boxOfCall[call] = new Box(this, parent, call);
        box.address = { end, via: node };
        boxes.push(box);
      }
      nextNodes[end] = graph.shown(node ? graph.callers[node] : graph.endCallers[end], this.inlined);
      box.count++;
      box.add(weights, end);
      // What is inlined into a sampled symbol has no box of its own here.
      const rest = node ? nextNodes[end] : graph.endNodes[end];
      if (matches[call] || covered[rest]) box.marked += weights.width[end];
      if (graph.guessed[node]) box.guessed = true;
    }
    let taken = parent.first;
    for (const box of boxes) {
      taken += box.count;
      box.first = taken;
    }
    for (let index = parent.first; index < limit; index++) {
      const end = ends[index];
      const box = nextCalls[end] < 0 ? null : boxOfCall[nextCalls[end]];
      spare[box ? --box.first : taken++] = end;
      if (box) nextCalls[end] = graph.nodeCalls[nextNodes[end]];
    }
    ends.set(spare.subarray(parent.first, limit), parent.first);
    for (const box of boxes) boxOfCall[box.call] = null;
    return boxes.sort((a, b) => b.width - a.width);
  }

  /** @param {Box} box */
  endsIn(box) {
    return [...this.ends.subarray(box.first, box.first + box.count)];
  }
}
