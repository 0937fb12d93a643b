// How a federation link is doing, in a word.

/**
 * @import { Federation, Link } from "../api/types.js"
 * @import { Tone } from "../ui/widgets.js"
 */

/**
 * @param {Link} link
 * @returns {{ tone: Tone, word: string, fault?: string | null }}
 */
export function healthOf({ state, last_error, demand }) {
  if (state === "connecting") {
    return last_error ? { tone: "bad", word: "Down", fault: last_error.cause } : { tone: "warn", word: "Connecting" };
  }
  if (state !== "connected") return { tone: "plain", word: state === "stopped" ? "Stopped" : "Stopping" };
  const fault = demand.find(({ error }) => error)?.error;
  return fault ? { tone: "warn", word: "Held up", fault } : { tone: "good", word: "Connected" };
}

/** @param {Federation[]} federations */
export const troubledLinks = (federations) =>
  federations.flatMap(({ links }) => links.filter((it) => healthOf(it).fault));
