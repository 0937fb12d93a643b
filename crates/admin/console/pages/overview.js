// The first page: what needs attention, and then how the broker is doing.

import { get } from "../api/client.js";
import { href } from "../api/places.js";
import { charts, destinationLink, queueState } from "../parts/backlog.js";
import { healthOf, troubledLinks } from "../parts/links.js";
import { reloadButton } from "../parts/reload.js";
import { h } from "../ui/dom.js";
import { count, counted, duration, sentence } from "../ui/format.js";
import { figures, table } from "../ui/table.js";
import { badge, callout, card, empty, facts, heading, link, meter, muted, tiles } from "../ui/widgets.js";
import { spaceWarnings, usage } from "./storage.js";

/**
 * @import { Survey } from "../api/survey.js"
 * @import { Listed, Overview, Queue } from "../api/types.js"
 * @import { Page } from "../routes.js"
 * @import { View } from "../ui/dom.js"
 */

/** @returns {Page} */
export function overviewPage() {
  const drawCharts = charts();
  return {
    title: "Overview",
    async load({ session, signal }) {
      /** @type {Listed<Queue>} */
      const deepest = await get("/queues", signal, { sort: "depth", order: "desc", limit: 5 });
      return (survey) => {
        const { overview, history } = survey;
        const about = `Towline ${session.version}, serving for ${duration(overview.now_ms - overview.started_at_ms)}`;
        return [
          heading("Overview", { about, actions: reloadButton(session) }),
          spaceWarnings(overview),
          attention(survey),
          tiles([
            ["Messages", count(overview.depth)],
            ["Queues", count(deepest.total)],
            ["Connections", count(overview.connections)],
            ["Consumers", count(overview.consumers)],
            ["Memory", usage(overview.memory_bytes, overview.memory_limit_bytes)],
            ["On disk", usage(overview.store_bytes, overview.store_limit_bytes)],
          ]),
          drawCharts(history),
          h("div.pair", { key: "lists" }, deepestCard(deepest.items), totalsCard(overview)),
        ];
      };
    },
  };
}

/** @param {Survey} survey */
function attention({ stuck, deadLetters, federations }) {
  /** @type {(key: string, subject: View, state: View, words: View) => View} */
  const row = (key, subject, state, words) =>
    h("li", { key }, h("div", null, subject), h("div", null, state), muted(words));
  const waiting = (/** @type {Queue} */ { depth, oldest_age_ms: age }) =>
    counted(depth, "message") + (age === null ? "" : `, the oldest for ${duration(age)}`);
  const rows = [
    troubledLinks(federations).map((it) => {
      const { tone, word, fault } = healthOf(it);
      const subject = link(href("federation"), `Link ${it.name}`);
      return row(it.name, subject, badge(tone, word), sentence(fault ?? ""));
    }),
    stuck.items.map((it) => row(it.destination, destinationLink(it.destination), queueState(it), waiting(it))),
    deadLetters.slice(0, 3).map((it) =>
      row(it.destination, link(href("dead-letters"), it.name), queueState(it), waiting(it))),
  ].flat();
  if (!rows.length) return callout("good", "No queue is stuck", ["There are no dead letters, either."]);
  const more = link(href("queues", { only: "stuck" }), `All ${count(stuck.total)} queues that are not draining`);
  return card("Needs attention", h("ul.attention", null, rows), stuck.total > stuck.items.length && more);
}

/** @param {Queue[]} queues */
function deepestCard(queues) {
  const list = table([
    { label: "Queue", class: "name", cell: (it) => destinationLink(it.destination) },
    { label: "", class: "bar", cell: (it) => meter(it.depth / queues[0].depth) },
    figures("Messages", (it) => it.depth),
  ], queues, (it) => it.destination);
  const content = queues.length ? list : empty("There are no queues.");
  return card("Deepest queues", content, link(href("queues"), "All queues"));
}

/** @param {Overview} overview */
function totalsCard({ counts, dropped, syncs }) {
  const drops = Object.entries(dropped).flatMap(([cause, times]) => (times ? [`${count(times)} ${cause}`] : []));
  const mean = syncs.count > 0 && `, ${(syncs.total_ms / syncs.count).toFixed(1)} ms on average`;
  return card("Since the start", facts([
    ["Messages in", count(counts.enqueued)],
    ["Messages out", count(counts.dequeued)],
    ["Deliveries", count(counts.dispatched)],
    ["Expired", count(counts.expired)],
    ["Dropped", drops.join(", ") || "0"],
    ["Syncs to disk", [count(syncs.count), mean]],
  ]));
}
