// The causes in the deepest dead-letter queues, and then all such queues.

import { get } from "../api/client.js";
import { nameOf, queueNamed } from "../api/places.js";
import { Causes } from "../parts/causes.js";
import { Listing } from "../parts/listing.js";
import { counted } from "../ui/format.js";
import { callout, card, empty, heading, link } from "../ui/widgets.js";
import { QUEUE_COLUMNS } from "./queues.js";

/** @import { Detailed, Listed, Queue } from "../api/types.js" */

const OPENED = 3;

/**
 * @param {URLSearchParams} query
 * @returns {import("../routes.js").Page}
 */
export function deadLettersPage(query) {
  const preset = { only: "dead-letters", sort: "depth", order: "desc" };
  const listing = new Listing("/queues", "dead-letter queues", query, preset);
  /** @type {Map<string, Causes>} */
  const counts = new Map();

  /**
   * @param {Queue} listed
   * @param {import("../routes.js").Load} load
   */
  async function open({ destination }, { signal, isAsked }) {
    const holder = queueNamed(nameOf(destination));
    /** @type {Detailed<Queue>} */
    const queue = await get(holder.path, signal);
    const causes = counts.get(destination) ?? new Causes(holder);
    if (queue.rights.read && (isAsked || !counts.has(destination))) causes.count(queue, signal);
    counts.set(destination, causes);
    return (/** @type {number} */ now) => card(queue.name,
      queue.rights.read ? causes.view(queue, now) : empty("You have no right to read them."),
      link(holder.href, `Browse ${counted(queue.depth, "message")}`));
  }

  return {
    title: "Dead letters",
    async load(load) {
      /** @type {Listed<Queue>} */
      const page = await listing.load(load.signal);
      const filled = page.items.filter(({ depth }) => depth);
      const opened = filled.slice(0, OPENED);
      for (const name of counts.keys()) if (!opened.some((it) => it.destination === name)) counts.delete(name);
      const cards = await Promise.all(opened.map((queue) => open(queue, load)));
      const needsList = filled.length > OPENED || query.size > 0;
      return ({ overview }) => [
        heading("Dead letters", { about: "Messages that were rejected or that expired, by cause" }),
        !cards.length && !needsList && callout("good", "There are no dead letters", []),
        cards.map((draw) => draw(overview.now_ms)),
        needsList && listing.view(page, QUEUE_COLUMNS, (it) => it.destination),
      ];
    },
  };
}
