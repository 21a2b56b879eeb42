// The data that page.py packed.
//
// A node is a stack: a call, and a caller. Node 0 is the root. The nodes below a node follow it,
// up to its `limit`. An end is a node together with the symbol that was sampled there.
// A row is the samples of one end, event, thread and slice of time. A long wait's row is spread
// evenly over its `extraSlices` too.

/**
 * @typedef {{name: string, short: string, object: string, kind: string, colour: string}} Call
 * @typedef {{change: number, margin: number, verdict: string, isCause: boolean}} Change
 * @typedef {{recordings: number[], total: Change, scale: number, changes: (Change & {call: number})[]}} Comparison
 * @typedef {{name: string, isClock: boolean, comparison: Comparison | null}} Event
 * @typedef {{name: string, id: number}} Thread
 * @typedef {{call: number, place: string, text: string}} Leaf
 * @typedef {{thread: number, start: number, duration: number, runnable: number, stack: number[],
 *   waker: number, wakerName: string, wakerStack: number[]}} Wait
 * @typedef {{start: string, slice: number, slices: number, waits: Wait[], missingWakers: string}} Time
 * @typedef {{events: Event[], event: number, threads: Thread[], calls: Call[], time: Time | null,
 *   leaves: Leaf[] | null, legend: [string, string][], changeColours: Record<string, number[]>,
 *   goneShare: number, noiseDepth: number, firstBaselineRow: number,
 *   columns: [string, number, number][]}} Head
 * @typedef {Record<string, Int32Array | Float64Array>} Columns
 */

/** @param {string} text */
export async function unpack(text) {
  const binary = atob(text);
  const packed = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) packed[index] = binary.charCodeAt(index);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let position = bytes.indexOf(10) + 1;
  /** @type {Head} */
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, position)));
  /** @type {Columns} */
  const columns = {};
  for (const [name, length, size] of head.columns) {
    columns[name] = size < 4 ? new Int32Array(length) : new Float64Array(length);
    for (let place = 0; place < size; place++, position += length) {
      addBytes(columns[name], bytes.subarray(position, position + length), 256 ** place);
    }
  }
  return new Graph(head, columns);
}

/** @param {Int32Array | Float64Array} values @param {Uint8Array} bytes @param {number} scale */
function addBytes(values, bytes, scale) {
  for (let index = 0; index < bytes.length; index++) values[index] += scale * bytes[index];
}

export class Graph {
  /** @param {Head} head @param {Columns} columns */
  constructor(head, columns) {
    this.head = head;
    this.columns = columns;
    this.calls = head.calls;
    this.isInlined = Uint8Array.from(head.calls, (call) => Number(call.kind === "inlined"));
    this.hasBaseline = head.events[0].comparison !== null;
    const size = columns.calls.length;
    this.callers = new Int32Array(size);
    this.nodeCalls = new Int32Array(size).fill(-1);
    this.limits = new Int32Array(size).fill(size);
    this.guessed = new Uint8Array(size);
    const numbers = this.#numberNodes();
    for (const node of columns.guessed) this.guessed[numbers[node]] = 1;

    /** @type {number[]} */
    this.endNodes = [];
    /** @type {number[]} */
    this.endCalls = [];
    this.rowEnds = this.#numberEnds(numbers);
    this.endCallers = this.endNodes.map((node, end) => this.#callerOfSymbol(node, this.endCalls[end]));
  }

  /** Returns the new number of each node, as it was packed. */
  #numberNodes() {
    const { distances, calls } = this.columns;
    const sizes = new Int32Array(calls.length).fill(1);
    for (let node = calls.length - 1; node > 0; node--) sizes[node - distances[node]] += sizes[node];
    const numbers = new Int32Array(calls.length);
    const taken = new Int32Array(calls.length).fill(1);
    for (let node = 1; node < calls.length; node++) {
      const caller = node - distances[node];
      const number = numbers[caller] + taken[caller];
      taken[caller] += sizes[node];
      numbers[node] = number;
      this.callers[number] = numbers[caller];
      this.nodeCalls[number] = calls[node];
      this.limits[number] = number + sizes[node];
    }
    return numbers;
  }

  /** @param {Int32Array} numbers */
  #numberEnds(numbers) {
    const { nodes, leaves } = this.columns;
    const ends = new Int32Array(nodes.length);
    const latest = new Int32Array(numbers.length).fill(-1);
    /** @type {number[]} */
    const earlier = [];
    for (let row = 0; row < nodes.length; row++) {
      const node = numbers[nodes[row]];
      const call = this.head.leaves ? this.head.leaves[leaves[row]].call : leaves[row];
      let end = latest[node];
      while (end >= 0 && this.endCalls[end] !== call) end = earlier[end];
      if (end < 0) {
        end = earlier.push(latest[node]) - 1;
        latest[node] = end;
        this.endNodes.push(node);
        this.endCalls.push(call);
      }
      ends[row] = end;
    }
    return ends;
  }

  /**
   * Skid can keep the symbol off its stack, and then all of the stack counts as its callers.
   * Across two builds, a function that has a symbol in one can be inlined in the other.
   * @param {number} innermost @param {number} symbol
   */
  #callerOfSymbol(innermost, symbol) {
    for (let node = innermost; node; node = this.callers[node]) {
      if (this.nodeCalls[node] === symbol) return this.callers[node];
      if (!this.isInlined[this.nodeCalls[node]] && !this.hasBaseline) break;
    }
    return innermost;
  }

  /** The node, or else its nearest caller that is shown. @param {number} node @param {boolean} inlined */
  shown(node, inlined) {
    let found = node;
    while (!inlined && found && this.isInlined[this.nodeCalls[found]]) found = this.callers[found];
    return found;
  }

  /** Adds each node's value to those of its callers. @param {Float64Array} values */
  accumulate(values) {
    const { callers } = this;
    for (let node = values.length - 1; node > 0; node--) values[callers[node]] += values[node];
    return values;
  }

  /** For each node, the sum of what ends in it or below it. @param {Float64Array} byEnd */
  totals(byEnd) {
    const values = new Float64Array(this.callers.length);
    for (let end = 0; end < byEnd.length; end++) values[this.endNodes[end]] += byEnd[end];
    return this.accumulate(values);
  }
}
