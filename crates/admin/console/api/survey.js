// What every page knows of the broker: its totals, and what needs attention.

import { get } from "./client.js";
import { History } from "./history.js";

/**
 * @import { Federation, Listed, Overview, Queue, Session } from "./types.js"
 *
 * @typedef {object} Survey
 * @property {Overview} overview
 * @property {History} history
 * @property {Listed<Queue>} stuck The deepest few.
 * @property {Queue[]} deadLetters The deepest 20 of the dead-letter queues that are not empty.
 * @property {Federation[]} federations
 */

const history = new History();

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 * @returns {Promise<Survey>}
 */
export async function survey(session, signal) {
  /** @type {(only: string, limit: number) => Promise<Listed<Queue>>} */
  const deepest = (only, limit) => get("/queues", signal, { only, limit, sort: "depth", order: "desc" });
  const [overview, stuck, deadLetters, { federations }] = await Promise.all([
    get("/overview", signal),
    deepest("stuck", 6),
    deepest("dead-letters", 20),
    session.role === "user" ? { federations: [] } : get("/federations", signal),
  ]);
  history.add(overview.now_ms, overview, overview.id);
  return { overview, history, stuck, deadLetters: deadLetters.items.filter(({ depth }) => depth), federations };
}
