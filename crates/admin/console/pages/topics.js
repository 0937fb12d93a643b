// All topics, and one of them.

import { get } from "../api/client.js";
import { History } from "../api/history.js";
import { href } from "../api/places.js";
import { charts, destinationLink } from "../parts/backlog.js";
import { consumersCard } from "../parts/consumers.js";
import { askToRemove, createButton } from "../parts/destinations.js";
import { Listing } from "../parts/listing.js";
import { askToSend } from "../parts/send.js";
import { count } from "../ui/format.js";
import { figures } from "../ui/table.js";
import { badge, button, heading, link, tiles } from "../ui/widgets.js";

/**
 * @import { Detailed, Topic } from "../api/types.js"
 * @import { Page } from "../routes.js"
 */

/** @type {import("../ui/table.js").Column<Topic>[]} */
const COLUMNS = [
  {
    label: "Topic",
    sort: "name",
    class: "name",
    cell: (it) => [destinationLink(it.destination), " ", it.temporary && badge("plain", "Temporary")],
  },
  figures("Subscriptions", (it) => it.subscriptions, { sort: "subscriptions" }),
  figures("Messages", (it) => it.depth, { sort: "depth" }),
  figures("Producers", (it) => it.producers, { sort: "producers", class: "extra" }),
  figures("In", (it) => it.counts.enqueued, { sort: "enqueued", class: "minor" }),
  figures("Out", (it) => it.counts.dequeued, { sort: "dequeued", class: "minor" }),
];

/**
 * @param {URLSearchParams} query
 * @returns {Page}
 */
export function topicsPage(query) {
  const listing = new Listing("/topics", "topics", query, { sort: "name" });
  return {
    title: "Topics",
    async load({ session, signal }) {
      const page = await listing.load(signal);
      return () => [
        heading("Topics", { actions: createButton("topic", session) }),
        listing.view(page, COLUMNS, (it) => it.destination),
      ];
    },
  };
}

/**
 * @param {string} name
 * @returns {Page}
 */
export function topicPage(name) {
  const place = { name, path: `/topics/${encodeURIComponent(name)}` };
  const [history, drawCharts] = [new History(), charts()];
  const remove = () => askToRemove("topic", place, "its durable subscriptions and their messages");
  return {
    title: name,
    async load({ signal }) {
      /** @type {Detailed<Topic>} */
      const topic = await get(place.path, signal);
      history.add(Date.now(), topic);
      return ({ overview }) => [
        heading(topic.name, {
          trail: [link(href("topics"), "Topics")],
          about: link(href("subscriptions", { search: topic.name }), "Durable subscriptions"),
          actions: [
            topic.rights.write && button("Send a message", () => askToSend(place)),
            topic.rights.admin && !topic.temporary && button("Delete topic", remove, "danger"),
          ],
        }),
        tiles([
          ["Subscriptions", count(topic.subscriptions)],
          ["Messages", count(topic.depth)],
          ["In flight", count(topic.in_flight)],
          ["Producers", count(topic.producers)],
          ["Published", count(topic.counts.enqueued)],
          ["Expired", count(topic.counts.expired)],
        ]),
        drawCharts(history),
        consumersCard(topic.consumer_list, topic.name, overview.now_ms),
      ];
    },
  };
}
