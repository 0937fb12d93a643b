// All durable subscriptions, and one of them.

import { get } from "../api/client.js";
import { History } from "../api/history.js";
import { href, subscriptionNamed } from "../api/places.js";
import { backlogTiles, charts, destinationLink, diagnosis, obstacleBadges } from "../parts/backlog.js";
import { deedsFor } from "../parts/bulk.js";
import { askToRemove } from "../parts/destinations.js";
import { Listing } from "../parts/listing.js";
import { Messages } from "../parts/messages.js";
import { h } from "../ui/dom.js";
import { counted, duration, size } from "../ui/format.js";
import { figures } from "../ui/table.js";
import { badge, button, code, heading, link } from "../ui/widgets.js";
import { unreadable } from "./queues.js";

/**
 * @import { Subscription } from "../api/types.js"
 * @import { Page } from "../routes.js"
 */

/** @type {import("../ui/table.js").Column<Subscription>[]} */
const COLUMNS = [
  {
    label: "Subscription",
    sort: "name",
    class: "name",
    cell: (it) => [
      link(subscriptionNamed(it.client_id, it.name).href, it.name),
      " ",
      h("span.badges", null, it.link && badge("plain", "Link"), obstacleBadges(it, "warn")),
      h("small", null, it.client_id),
    ],
  },
  { label: "Topic", sort: "topic", class: "name", cell: (it) => destinationLink(it.topic) },
  figures("Messages", (it) => it.depth, { sort: "depth" }),
  figures("Oldest", (it) => it.oldest_age_ms, { sort: "oldest_age_ms", format: duration, class: "minor" }),
  figures("Consumers", (it) => it.consumers, { sort: "consumers", class: "minor" }),
  figures("On disk", (it) => it.store_bytes, { sort: "store_bytes", format: size, class: "extra" }),
];

/**
 * @param {URLSearchParams} query
 * @returns {Page}
 */
export function subscriptionsPage(query) {
  const listing = new Listing("/subscriptions", "durable subscriptions", query, { sort: "name" });
  return {
    title: "Subscriptions",
    async load({ signal }) {
      const page = await listing.load(signal);
      return () => [
        heading("Subscriptions", { about: "The durable ones, which collect while their subscriber is away" }),
        listing.view(page, COLUMNS, (it) => JSON.stringify([it.client_id, it.name])),
      ];
    },
  };
}

/**
 * @param {import("../api/places.js").Holder} holder
 * @param {URLSearchParams} query
 * @returns {Page}
 */
export function subscriptionPage(holder, query) {
  const [history, drawCharts, messages] = [new History(), charts(), new Messages(holder, query)];
  return {
    title: holder.name,
    async load({ signal, isAsked }) {
      /** @type {Subscription} */
      const subscription = await get(holder.path, signal, holder.query);
      const { client_id, topic, selector, no_local, depth, rights } = subscription;
      const remove = () => askToRemove("subscription", holder, `its ${counted(depth, "message")}`);
      history.add(Date.now(), subscription);
      if (isAsked && rights.read) messages.read(signal);
      return () => [
        heading(holder.name, {
          trail: [link(href("subscriptions"), "Subscriptions")],
          about: [
            `The client ${client_id} on `,
            destinationLink(topic),
            selector && [", where ", code(selector)],
            no_local && ", without its own messages",
          ],
          actions: rights.admin && button("Delete subscription", remove, "danger"),
        }),
        diagnosis(subscription.obstacles, "warn"),
        backlogTiles(subscription),
        drawCharts(history),
        rights.read ? messages.view(deedsFor(subscription), depth) : unreadable(holder, subscription),
      ];
    },
  };
}
