// One message in full.

import { get } from "../api/client.js";
import { SCHEDULE } from "../api/places.js";
import { destinationLink } from "../parts/backlog.js";
import { bodyCard, valueTable } from "../parts/body.js";
import { deedButton, deedsFor } from "../parts/bulk.js";
import { h } from "../ui/dom.js";
import { count, moment } from "../ui/format.js";
import { callout, card, empty, facts, heading, link } from "../ui/widgets.js";
import { scheduleDeeds } from "./scheduled.js";

/**
 * @import { Holder } from "../api/places.js"
 * @import { Message } from "../api/types.js"
 * @import { Page, Painter } from "../routes.js"
 */

const CAUSE_PROPERTY = "dlqDeliveryFailureCause";

/**
 * @param {Holder} holder
 * @param {string} key
 * @returns {Page}
 */
export function messagePage(holder, key) {
  const { path, query } = holder;
  const target = { holder, selection: { keys: [key] }, onGone: () => location.replace(holder.href) };
  /** @type {Painter | undefined} */
  let painter;
  return {
    title: "Message",
    async load({ session, signal }) {
      // It is read once: a message does not change, and should not vanish under its reader when it is consumed.
      if (painter) return painter;
      /** @type {Message} */
      const message = await get(`${path}/messages/${encodeURIComponent(key)}`, signal, query);
      const deeds = holder === SCHEDULE ? scheduleDeeds(session) : deedsFor(await get(path, signal, query));
      const { [CAUSE_PROPERTY]: cause, ...others } = message.properties;
      const properties = Object.entries(cause?.type === "string" ? others : message.properties);
      const [drawBody, propertyList] = [bodyCard(message.body, key), valueTable(properties)];
      return (painter = () => [
        heading("Message", {
          trail: [link(holder.href, holder === SCHEDULE ? "Scheduled" : holder.name)],
          about: message.id,
          actions: deeds.map((deed) => deedButton(deed, target)),
        }),
        cause?.type === "string" &&
          callout("warn", "Why it became a dead letter", [h("span.trace", null, String(cause.value))]),
        drawBody(),
        h("div.pair", null,
          card("Headers", headers(message)),
          card("Properties", [
            properties.length ? propertyList : empty("No properties."),
            message.properties_truncated && h("footer", null, "Some are cut short, left out or unreadable."),
          ])),
      ]);
    },
  };
}

/** @param {Message} message */
function headers(message) {
  const when = (/** @type {number | null} */ at) => at !== null && moment(at);
  const where = (/** @type {string | null} */ destination) => destination && destinationLink(destination);
  return facts([
    ["Destination", where(message.destination)],
    ["Came from", where(message.original_destination)],
    ["Reply to", where(message.reply_to)],
    ["Sent", when(message.timestamp_ms)],
    ["Arrived", when(message.arrival_ms)],
    ["Due", when(message.due_ms)],
    ["Expires", when(message.expiration_ms)],
    ["Persistent", message.persistent ? "Yes" : "No"],
    ["Priority", count(message.priority)],
    ["Redeliveries", count(message.redeliveries)],
    ["In flight", message.in_flight && "A consumer or a transaction has it"],
    ["Correlation id", message.correlation_id],
    ["Type", message.type],
    ["Group", message.group && [message.group, message.group_sequence !== 0 && `, number ${message.group_sequence}`]],
    ["Sender", message.user_id],
  ]);
}
