// The broker keeps only counts. The console makes rates of them, and remembers the last minutes.

/**
 * @import { Counts } from "./types.js"
 * @typedef {{ at: number } & Record<"depth" | "in" | "out", number>} Point
 */

const KEPT_MS = 600_000;
/** A rate over less time is mostly noise. */
const MIN_STEP_MS = 900;
/** No line is drawn through a longer time in which nobody looked. */
const MAX_STEP_MS = 45_000;

export class History {
  /** Each is an unbroken series, whose first point has no rates. @type {Point[][]} */
  runs = [];
  /** @type {{ at: number, counts: Counts, epoch: string } | undefined} */
  #last;

  /**
   * @param {number} at
   * @param {{ depth: number, counts: Counts }} status
   * @param {string} [epoch] Counts are comparable only under one.
   */
  add(at, { depth, counts }, epoch = "") {
    const [last, run] = [this.#last, this.runs.at(-1)];
    if (!last || !run || last.epoch !== epoch || counts.enqueued < last.counts.enqueued || at - last.at > MAX_STEP_MS) {
      this.runs.push([{ at, depth, in: 0, out: 0 }]);
    } else if (Math.abs(at - last.at) < MIN_STEP_MS) {
      run[run.length - 1].depth = depth;
      return;
    } else {
      const rate = (/** @type {keyof Counts} */ name) => (1000 * (counts[name] - last.counts[name])) / (at - last.at);
      run.push({ at, depth, in: Math.max(0, rate("enqueued")), out: Math.max(0, rate("dequeued")) });
    }
    this.#last = { at, counts, epoch };
    const isKept = (/** @type {Point} */ point) => point.at <= at && at - point.at <= KEPT_MS;
    this.runs = this.runs.map((run) => run.filter(isKept)).filter((run) => run.length);
  }

  /** The runs without the points that have no rates. */
  get rates() {
    return this.runs.map((run) => run.slice(1)).filter((run) => run.length);
  }
}
