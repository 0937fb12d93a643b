// What holds the store's space.

import { subscriptionNamed } from "../api/places.js";
import { destinationLink } from "../parts/backlog.js";
import { Listing } from "../parts/listing.js";
import { h } from "../ui/dom.js";
import { counted, size } from "../ui/format.js";
import { figures } from "../ui/table.js";
import { callout, heading, link, meter, tiles } from "../ui/widgets.js";

/** @import { Holding, Space, Storage } from "../api/types.js" */

/**
 * @param {URLSearchParams} query
 * @returns {import("../routes.js").Page}
 */
export function storagePage(query) {
  const listing = new Listing("/storage", "stored backlogs", query);
  return {
    title: "Storage",
    async load({ signal }) {
      /** @type {Storage} */
      const storage = await listing.load(signal);
      const held = (/** @type {Storage["scheduled"]} */ { bytes, messages }) =>
        [size(bytes), h("small", null, counted(messages, "message"))];
      return () => [
        heading("Storage", { about: "The largest first. A body that several hold counts for each." }),
        spaceWarnings(storage),
        tiles([
          ["On disk", usage(storage.store_bytes, storage.store_limit_bytes)],
          ["Scheduled", held(storage.scheduled)],
          ["In doubt", held(storage.in_doubt)],
        ]),
        listing.view(storage, [
          { label: "Queue or subscription", class: "name", cell: holderOf },
          { label: "", class: "bar minor", cell: (it) => meter(it.store_bytes / storage.store_bytes) },
          figures("On disk", (it) => it.store_bytes, { format: size }),
          figures("Messages", (it) => it.depth),
        ], (it) => JSON.stringify([it.destination, it.client_id, it.name])),
      ];
    },
  };
}

/** @param {Holding} holding */
function holderOf({ destination, client_id, name }) {
  if (client_id === null || name === null) return destinationLink(destination);
  return [link(subscriptionNamed(client_id, name).href, name), h("small", null, `${client_id} on ${destination}`)];
}

/**
 * @param {number} bytes
 * @param {number | null} limit
 */
export function usage(bytes, limit) {
  return [size(bytes), h("small", null, limit === null ? "No limit" : `of ${size(limit)}`)];
}

/** @param {Space} space */
export const spaceWarnings = ({ disk_full, at_store_limit }) => [
  disk_full && callout("bad", "The disk is full", ["Persistent sends are refused until there is room."]),
  at_store_limit && callout("bad", "The store is at its limit", ["Producers are held back until messages leave."]),
];
