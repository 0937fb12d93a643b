// A queue's dead letters by cause. Counting reads them all, so it happens when the user asks and never in a poll.

import { get } from "../api/client.js";
import { href } from "../api/places.js";
import { describe } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, counted, duration } from "../ui/format.js";
import { refresh, repaint } from "../ui/screen.js";
import { actions, figures, table } from "../ui/table.js";
import { button, empty, link, meter } from "../ui/widgets.js";
import { destinationLink } from "./backlog.js";
import { deedButton, deedsFor } from "./bulk.js";

/**
 * @import { Holder } from "../api/places.js"
 * @import { Cause, Counts, Detailed, Queue, Walked } from "../api/types.js"
 * @import { Column } from "../ui/table.js"
 */

/** How often one count asks before it waits for the user. Each call reads for up to a second. */
const MAX_CALLS = 3;
const SHOWN_CAUSES = 50;
const SHOWN_ORIGINS = 3;

export class Causes {
  /** @type {Map<string, Cause>} */
  #causes = new Map();
  /** @type {{ counts?: Counts, isCounting?: boolean, countOn?: () => void, error?: string }} */
  #state = { isCounting: true };

  /** @param {Holder} holder */
  constructor(holder) {
    this.holder = holder;
  }

  /**
   * @param {Queue} queue
   * @param {AbortSignal} signal
   * @param {string} [from] Where an earlier count stopped.
   */
  async count(queue, signal, from) {
    const causes = from ? this.#causes : new Map();
    this.#state = { isCounting: true };
    try {
      for (let calls = 0; calls === 0 || (from && calls < MAX_CALLS); calls += 1) {
        /** @type {Walked<Cause>} */
        const { items, next } = await get(`${this.holder.path}/causes`, signal, { from });
        for (const item of items) causes.set(item.cause, sum(item, causes.get(item.cause)));
        [this.#causes, from] = [causes, next ?? undefined];
        repaint();
      }
      const countOn = () => {
        this.count(queue, signal, from);
        repaint();
      };
      this.#state = { counts: queue.counts, countOn: from ? countOn : undefined };
    } catch (error) {
      if (!signal.aborted) this.#state = { error: describe(error) };
    }
    repaint();
  }

  /**
   * @param {Detailed<Queue>} queue
   * @param {number} now The broker's clock.
   */
  view(queue, now) {
    const { holder } = this;
    const { isCounting, countOn, error, counts = queue.counts } = this.#state;
    if (error) return h("p.empty.error", { role: "alert" }, error);
    const causes = [...this.#causes.values()].sort((one, other) => other.count - one.count);
    const total = causes.reduce((total, cause) => total + cause.count, 0);
    const deeds = deedsFor(queue).filter((deed) => deed === "retry" || deed === "purge");
    /** @type {(it: Cause) => import("./bulk.js").Target} */
    const target = (it) => ({ holder, selection: { cause: it.cause }, expected: countOn ? undefined : it.count });
    /** @type {(Column<Cause> | false)[]} */
    const columns = [
      { label: "Cause", class: "name", cell: (it) => this.#describe(it) },
      { label: "Messages", class: "number", cell: (it) => [count(it.count), meter(it.count / total, "warn")] },
      figures("Latest", (it) => Math.max(1, now - it.newest_arrival_ms), {
        format: (age) => `${duration(age)} ago`,
        class: "minor",
      }),
      deeds.length > 0 && actions((it) => deeds.map((deed) => deedButton(deed, target(it)))),
    ];
    const hidden = causes.length - SHOWN_CAUSES;
    const hasChanged = queue.counts.enqueued !== counts.enqueued || queue.counts.dequeued !== counts.dequeued;
    const status =
      (isCounting && causes.length > 0 && "Counting…") ||
      (countOn && [`These are the first ${count(total)} of ${count(queue.depth)}.`, button("Count on", countOn)]) ||
      (hasChanged && ["Messages have come or gone since this count.", button("Count again", refresh)]);
    return [
      causes.length
        ? table(columns, causes.slice(0, SHOWN_CAUSES), ({ cause }) => cause)
        : empty(isCounting ? "Counting…" : "No dead letters."),
      hidden > 0 && h("footer", null, `And ${counted(hidden, "rarer cause")}.`),
      status && h("footer", { key: "status" }, status),
    ];
  }

  /** @param {Cause} cause */
  #describe({ cause, example, origins }) {
    const others = origins.length - SHOWN_ORIGINS;
    return [
      h("span", { title: example }, link(href("queue", { name: this.holder.name, cause }), cause || "No stated cause")),
      origins.length > 0 && h("small", null,
        origins.slice(0, SHOWN_ORIGINS).map((it, index) => [index ? ", " : "From ", destinationLink(it.destination)]),
        others > 0 && " and others"),
    ];
  }
}

/**
 * @param {Cause} later
 * @param {Cause} [earlier]
 * @returns {Cause}
 */
function sum(later, earlier) {
  if (!earlier) return later;
  const origins = new Map([...earlier.origins, ...later.origins].map((origin) => [origin.destination, origin]));
  return {
    ...earlier,
    count: earlier.count + later.count,
    origins: [...origins.values()].slice(0, SHOWN_ORIGINS + 1),
    newest_arrival_ms: Math.max(earlier.newest_arrival_ms, later.newest_arrival_ms),
  };
}
