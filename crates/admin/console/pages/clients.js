// Connections and consumers.

import { href } from "../api/places.js";
import { destinationLink } from "../parts/backlog.js";
import { askToClose, consumerColumns } from "../parts/consumers.js";
import { Listing } from "../parts/listing.js";
import { h } from "../ui/dom.js";
import { count, moment, size } from "../ui/format.js";
import { actions, figures } from "../ui/table.js";
import { badge, button, heading, link, muted } from "../ui/widgets.js";

/**
 * @import { Connection, Consumer } from "../api/types.js"
 * @import { Page } from "../routes.js"
 * @import { Column } from "../ui/table.js"
 */

/** @type {Column<Connection>[]} */
const CONNECTION_COLUMNS = [
  {
    label: "Client",
    sort: "client_id",
    class: "name",
    cell: (it) => [it.client_id, " ", it.link && badge("plain", "Link"), h("small", null, it.address)],
  },
  { label: "User", sort: "user", class: "minor", cell: (it) => it.user ?? muted("–") },
  {
    label: "Consumers",
    sort: "consumers",
    class: "number",
    cell: (it) => (it.consumers ? link(href("consumers", { connection_id: it.id }), count(it.consumers)) : muted("0")),
  },
  figures("Producers", (it) => it.producers, { sort: "producers", class: "minor" }),
  figures("Unsent", (it) => it.unsent_bytes, { sort: "unsent_bytes", format: size, class: "extra" }),
  figures("Since", (it) => it.connected_at_ms, { sort: "connected_at_ms", format: moment, class: "extra" }),
];

/**
 * @param {URLSearchParams} query
 * @returns {Page}
 */
export function connectionsPage(query) {
  const listing = new Listing("/connections", "connections", query, { sort: "connected_at_ms" });
  /** @type {Column<Connection>} */
  const closing = actions((it) => button("Close", () => askToClose(it.id, it.client_id), "danger"));
  return {
    title: "Connections",
    async load({ session, signal }) {
      const page = await listing.load(signal);
      return () => [
        heading("Connections"),
        listing.view(page, [...CONNECTION_COLUMNS, session.role === "administrator" && closing], (it) => it.id),
      ];
    },
  };
}

/**
 * @param {URLSearchParams} query
 * @returns {Page}
 */
export function consumersPage(query) {
  const listing = new Listing("/consumers", "consumers", query, { sort: "destination" });
  const connection = query.get("connection_id");
  /** @type {Column<Consumer>} */
  const source = {
    label: "Destination",
    sort: "destination",
    class: "name",
    cell: (it) => destinationLink(it.destination),
  };
  return {
    title: "Consumers",
    async load({ signal }) {
      const page = await listing.load(signal);
      return ({ overview }) => [
        heading("Consumers", {
          about: connection && [`Of the connection ${connection}. `, link(href("consumers"), "Show all")],
        }),
        listing.view(page, [source, ...consumerColumns(overview.now_ms)], (it) => it.id),
      ];
    },
  };
}
