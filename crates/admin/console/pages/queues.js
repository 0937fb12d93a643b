// All queues, and one of them.

import { call, get } from "../api/client.js";
import { History } from "../api/history.js";
import { href } from "../api/places.js";
import { backlogTiles, charts, destinationLink, diagnosis, obstaclesOf, queueState } from "../parts/backlog.js";
import { deedButton, deedsFor } from "../parts/bulk.js";
import { Causes } from "../parts/causes.js";
import { askToClose, consumersCard } from "../parts/consumers.js";
import { askToRemove, createButton } from "../parts/destinations.js";
import { Listing } from "../parts/listing.js";
import { Messages } from "../parts/messages.js";
import { askToSend } from "../parts/send.js";
import { ask, attempt } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { counted, duration, size } from "../ui/format.js";
import { figures } from "../ui/table.js";
import { button, card, choice, empty, heading, link } from "../ui/widgets.js";

/**
 * @import { Holder } from "../api/places.js"
 * @import { Detailed, Queue, Session } from "../api/types.js"
 * @import { Page } from "../routes.js"
 * @import { Column } from "../ui/table.js"
 */

/** @type {Column<Queue>[]} */
export const QUEUE_COLUMNS = [
  { label: "Queue", sort: "name", class: "name", cell: (it) => [destinationLink(it.destination), " ", queueState(it)] },
  figures("Messages", (it) => it.depth, { sort: "depth" }),
  figures("In flight", (it) => it.in_flight, { sort: "in_flight", class: "minor" }),
  figures("Oldest", (it) => it.oldest_age_ms, { sort: "oldest_age_ms", format: duration, class: "minor" }),
  figures("Consumers", (it) => it.consumers, { sort: "consumers" }),
  figures("In", (it) => it.counts.enqueued, { sort: "enqueued", class: "extra" }),
  figures("Out", (it) => it.counts.dequeued, { sort: "dequeued", class: "extra" }),
  figures("On disk", (it) => it.store_bytes, { sort: "store_bytes", format: size, class: "extra" }),
];

/**
 * @param {URLSearchParams} query
 * @returns {Page}
 */
export function queuesPage(query) {
  const listing = new Listing("/queues", "queues", query, { sort: "name" });
  /** @type {[string | null, string][]} */
  const kinds = [[null, "All"], ["stuck", "Not draining"], ["dead-letters", "Dead letters"]];
  return {
    title: "Queues",
    async load({ session, signal }) {
      const page = await listing.load(signal);
      return () => [
        heading("Queues", { actions: createButton("queue", session) }),
        listing.view(page, QUEUE_COLUMNS, (it) => it.destination,
          choice(kinds, query.get("only"), (only) => listing.choose({ only }))),
      ];
    },
  };
}

/**
 * @param {Holder} holder
 * @param {URLSearchParams} query
 * @returns {Page}
 */
export function queuePage(holder, query) {
  const [history, drawCharts] = [new History(), charts()];
  const [messages, causes] = [new Messages(holder, query), new Causes(holder)];
  return {
    title: holder.name,
    async load({ session, signal, isAsked }) {
      /** @type {Detailed<Queue>} */
      const queue = await get(holder.path, signal);
      const { rights } = queue;
      const showsCauses = queue.dead_letters && rights.read && !query.has("cause");
      history.add(Date.now(), queue);
      if (isAsked && rights.read) messages.read(signal);
      if (isAsked && showsCauses) causes.count(queue, signal);
      return ({ overview: { now_ms } }) => [
        heading(queue.name, { trail: [link(href("queues"), "Queues")], actions: queueActions(holder, queue) }),
        queueDiagnosis(holder, queue, session),
        backlogTiles(queue),
        showsCauses && queue.depth > 0 && card("Causes", causes.view(queue, now_ms)),
        !queue.dead_letters && drawCharts(history),
        consumersCard(queue.consumer_list, queue.name, now_ms),
        rights.read ? messages.view(deedsFor(queue), queue.depth) : unreadable(holder, queue),
      ];
    },
  };
}

/**
 * What stands in for messages that the user has no right to read.
 * @param {Holder} holder
 * @param {Parameters<typeof deedsFor>[0] & { depth: number }} status
 */
export function unreadable(holder, status) {
  const target = { holder, selection: {}, expected: status.depth };
  const purge = status.depth > 0 && deedsFor(status).map((deed) => deedButton(deed, target, "all"));
  return card("Messages", empty("You have no right to read them."), purge);
}

/**
 * @param {Holder} holder
 * @param {Detailed<Queue>} queue
 */
function queueActions(holder, { rights, paused, depth, temporary }) {
  const contents = `its ${counted(depth, "message")}`;
  return [
    rights.write && button("Send a message", () => askToSend(holder)),
    rights.admin && !paused && button("Pause", () => askToPause(holder)),
    rights.admin && !temporary && button("Delete queue", () => askToRemove("queue", holder, contents), "danger"),
  ];
}

/**
 * @param {Holder} holder
 * @param {Detailed<Queue>} queue
 * @param {Session} session
 */
function queueDiagnosis({ path, name }, queue, { role }) {
  const resume = () => call("POST", `${path}/resume`).then(() => `Resumed ${name}.`);
  return diagnosis(obstaclesOf(queue), queue.stuck ? "bad" : "warn", queue.consumer_list, (kind, culprit) => {
    if (kind === "paused") return queue.rights.admin && button("Resume", () => attempt(resume), "primary");
    if (!culprit || role !== "administrator") return null;
    return button("Close its connection", () => askToClose(culprit.connection_id, culprit.client_id));
  });
}

/** @param {Holder} holder */
function askToPause({ name, path }) {
  ask({
    title: "Pause this queue?",
    body: h("p", null,
      h("strong", null, name), " still takes messages, but delivers none until it is resumed, even after a restart."),
    verb: "Pause",
    act: () => call("POST", `${path}/pause`).then(() => `Paused ${name}.`),
  });
}
