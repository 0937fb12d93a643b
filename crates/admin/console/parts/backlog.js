// What queues and subscriptions have in common: figures, charts, and why their messages do not leave.

import { destinationHref, nameOf } from "../api/places.js";
import { Chart } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { count, counted, duration, rate, size } from "../ui/format.js";
import { badge, callout, link, muted, tiles } from "../ui/widgets.js";

/**
 * @import { History } from "../api/history.js"
 * @import { Backlog, Consumer, Obstacle, Queue } from "../api/types.js"
 * @import { View } from "../ui/dom.js"
 */

/** The broker says what is in the way. This names it, and says what to try. @type {Record<string, string[]>} */
const OBSTACLES = {
  paused: ["Paused"],
  "no-consumer": ["No consumer", "Check that the application runs, and that it uses this broker and this name."],
  "no-match": ["No selector matches", "Compare the consumers' selectors with the messages' properties."],
  "held-group": ["Held group", "Closing that consumer's connection gives its groups to the others."],
  "full-prefetch": ["Full prefetch", "If it hangs, closing its connection returns its messages."],
  "not-reading": ["Consumer not reading", "Look at its process and its network."],
  unacknowledged: ["Not acknowledged", "If it hangs, closing its connection returns its messages."],
  "not-asking": ["Consumer not asking", "It gets a message only when it calls receive."],
  "in-transaction": ["In a transaction", "One that is prepared is listed under Transactions."],
  "flow-control": ["Flow control", "Consume or delete messages, or raise the limit and reload."],
};

/** @param {string} kind */
const titleOf = (kind) => OBSTACLES[kind]?.[0] ?? kind;

/** @param {string} destination */
export function destinationLink(destination) {
  const href = destinationHref(destination);
  return href ? link(href, nameOf(destination)) : nameOf(destination);
}

/**
 * @param {Backlog} backlog
 * @param {"warn" | "bad"} tone
 */
export function obstacleBadges({ obstacles }, tone) {
  return [...new Set(obstacles.map(({ kind }) => kind))].map((kind) => badge(tone, titleOf(kind)));
}

/** @param {Queue} queue */
export function queueState(queue) {
  return h("span.badges", null,
    queue.dead_letters && badge(queue.depth ? "warn" : "plain", "Dead letters"),
    queue.temporary && badge("plain", "Temporary"),
    obstacleBadges({ ...queue, obstacles: obstaclesOf(queue) }, queue.stuck ? "bad" : "warn"));
}

/**
 * Nobody is expected to consume dead letters, and a pause is worth knowing of before it holds a message back.
 * @param {Queue} queue
 * @returns {Obstacle[]}
 */
export function obstaclesOf({ obstacles, paused, dead_letters }) {
  const others = obstacles.filter(({ kind }) => kind !== "paused" && !(dead_letters && kind === "no-consumer"));
  const pause = { kind: "paused", consumer_id: null, explanation: "It takes messages, but its consumers get nothing." };
  return paused ? [pause, ...others] : others;
}

/**
 * One callout for each kind, since a thousand consumers may hang for one reason.
 * @param {Obstacle[]} obstacles
 * @param {"warn" | "bad"} tone
 * @param {Consumer[]} [consumers]
 * @param {(kind: string, culprit?: Consumer) => View} [remedy]
 */
export function diagnosis(obstacles, tone, consumers, remedy) {
  return [...Map.groupBy(obstacles, ({ kind }) => kind)].map(([kind, [first, ...others]]) => {
    const culprit = consumers?.find(({ id }) => id === first.consumer_id);
    return callout(tone, titleOf(kind), [
      [
        first.explanation,
        culprit && [" Its client is ", h("strong", null, culprit.client_id), "."],
        others.length > 0 && ` The same goes for ${counted(others.length, "other")}.`,
      ],
      OBSTACLES[kind]?.[1] && muted(OBSTACLES[kind][1]),
    ], remedy?.(kind, culprit));
  });
}

/** @param {Backlog} backlog */
export function backlogTiles({ depth, in_flight, oldest_age_ms, consumers, store_bytes, counts }) {
  return tiles([
    ["Messages", count(depth)],
    ["In flight", count(in_flight)],
    ["Oldest", oldest_age_ms === null ? "–" : duration(oldest_age_ms)],
    ["Consumers", count(consumers)],
    ["On disk", size(store_bytes)],
    ["Expired", count(counts.expired)],
  ]);
}

/** Returns what draws the charts of rates and of depth. */
export function charts() {
  const rates = new Chart("Messages per second", [{ field: "in", label: "in" }, { field: "out", label: "out" }], rate);
  const depths = new Chart("Depth", [{ field: "depth", label: "in all" }], count);
  return (/** @type {History} */ history) => h("div.pair", null, rates.view(history.rates), depths.view(history.runs));
}
