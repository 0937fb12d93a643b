// The table of consumers, and the means to be rid of one.

import { call } from "../api/client.js";
import { href } from "../api/places.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, duration } from "../ui/format.js";
import { figures, table } from "../ui/table.js";
import { badge, card, code, link, meter, muted } from "../ui/widgets.js";

/**
 * @import { Consumer } from "../api/types.js"
 * @import { Column } from "../ui/table.js"
 */

const SHOWN = 10;

/**
 * @param {number} now The broker's clock.
 * @returns {Column<Consumer>[]}
 */
export const consumerColumns = (now) => [
  {
    label: "Client",
    sort: "client_id",
    class: "name",
    cell: (it) => [
      link(href("connections", { search: it.connection_id }), it.client_id),
      " ",
      h("span.badges", null,
        [it.browser && "Browser", it.exclusive && "Exclusive", it.link && "Link", it.durable_name && "Durable"]
          .map((word) => word && badge("plain", word))),
      it.selector && h("small", null, code(it.selector)),
    ],
  },
  { label: "User", class: "extra", cell: (it) => it.user ?? muted("–") },
  {
    label: "Held of prefetch",
    sort: "held",
    class: "number",
    cell: ({ held, prefetch }) => [
      count(held),
      muted(` of ${count(prefetch)}`),
      meter(held / prefetch, held >= prefetch ? "warn" : undefined),
    ],
  },
  figures("Silent for", (it) => it.quiet_since_ms && now - it.quiet_since_ms, { format: duration, class: "minor" }),
  figures("Delivered", (it) => it.dispatched, { sort: "dispatched", class: "minor" }),
];

/**
 * Those of one destination, of which the ones that hold most are shown.
 * @param {Consumer[]} consumers
 * @param {string} destination
 * @param {number} now
 */
export function consumersCard(consumers, destination, now) {
  const shown = consumers.length > SHOWN ? consumers.toSorted((one, other) => other.held - one.held) : consumers;
  return consumers.length > 0 && card("Consumers",
    table(consumerColumns(now), shown.slice(0, SHOWN), ({ id }) => id),
    consumers.length > SHOWN && link(href("consumers", { search: destination }), "Show all"));
}

/**
 * @param {string} id
 * @param {string} clientId
 */
export function askToClose(id, clientId) {
  ask({
    title: "Close this connection?",
    body: h("p", null,
      "What ", h("strong", null, clientId), " has not acknowledged will be delivered again, and its open transactions ",
      "are rolled back. It may connect again."),
    verb: "Close connection",
    isDestructive: true,
    act: () => call("DELETE", "/connection", { query: { id } }).then(() => "Closed the connection."),
  });
}
