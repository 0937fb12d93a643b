// Browses a holder's messages. That reads the store, so it happens when the user asks and never in a poll.

import { get } from "../api/client.js";
import { describe } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, moment, size, timeOfDay } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { refresh, remember, repaint } from "../ui/screen.js";
import { figures, table } from "../ui/table.js";
import { badge, button, buttons, card, code, empty, input, link, pager } from "../ui/widgets.js";
import { destinationLink } from "./backlog.js";
import { excerpt } from "./body.js";
import { deedButton } from "./bulk.js";

/**
 * @import { Holder } from "../api/places.js"
 * @import { Message, Walked } from "../api/types.js"
 * @import { Column } from "../ui/table.js"
 * @import { Deed } from "./bulk.js"
 */

const ROWS = 25;
const ID_CHARACTERS = 16;
/** How often one page asks, when a filter matches few. Each call reads for up to a second. */
const MAX_CALLS = 5;

export class Messages {
  /** Where each page after the first began. @type {string[]} */
  #trail = [];
  /** @type {Set<string>} */
  #ticked = new Set();
  /** @type {Walked<Message> & { at: number, error?: string } | undefined} */
  #page;

  /**
   * @param {Holder} holder
   * @param {URLSearchParams} query The page's, in which it keeps its filters.
   */
  constructor(holder, query) {
    this.holder = holder;
    this.query = query;
  }

  get #filters() {
    return { selector: this.query.get("selector") ?? undefined, cause: this.query.get("cause") ?? undefined };
  }

  /** @param {AbortSignal} signal */
  async read(signal) {
    const { path, query } = this.holder;
    /** @type {Walked<Message> & { error?: string }} */
    let found = { items: [], next: this.#trail.at(-1) ?? null };
    try {
      for (let calls = 0; calls === 0 || (calls < MAX_CALLS && found.next && found.items.length < ROWS); calls += 1) {
        const wanted = { ...query, ...this.#filters, from: found.next, limit: ROWS - found.items.length };
        const { items, next } = await get(`${path}/messages`, signal, wanted);
        found = { items: [...found.items, ...items], next };
      }
    } catch (error) {
      found = { items: [], next: null, error: describe(error) };
    }
    if (signal.aborted) return;
    this.#page = { ...found, at: Date.now() };
    this.#ticked = new Set(found.items.map(({ key }) => key).filter((key) => this.#ticked.has(key)));
    repaint();
  }

  /**
   * @param {Deed[]} deeds
   * @param {number} [depth] How many the holder has.
   */
  view(deeds, depth) {
    const [page, { selector, cause }] = [this.#page, this.#filters];
    const onsubmit = (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
      event.preventDefault();
      this.#filter("selector", String(new FormData(event.target).get("selector")).trim());
    };
    const placeholder = "Selector, as in region = 'eu' AND weight > 5";
    const field = input({ name: "selector", class: "mono", placeholder, "aria-label": "Selector", value: selector });
    const turn = (/** @type {string[]} */ trail) => () => this.#show(trail);
    return card("Messages", [
      h("div.toolbar", null,
        h("form.search.wide", { onsubmit }, icon("search"), field, h("button", null, "Filter")),
        cause !== undefined && h("p.filter", null,
          h("span", null, cause ? ["Cause: ", code(cause)] : "With no stated cause"),
          button("Show all causes", () => this.#filter("cause", ""), "quiet"))),
      page ? this.#rows(page, deeds.length > 0) : empty("Reading…"),
      page && pager(
        [`As of ${timeOfDay(page.at)} `, button("Refresh", refresh, "quiet")],
        this.#trail.length > 0 && turn(this.#trail.slice(0, -1)),
        page.next !== null && turn([...this.#trail, page.next])),
    ], !!page?.items.length && this.#actions(deeds, depth));
  }

  /**
   * @param {Deed[]} deeds
   * @param {number} [depth]
   */
  #actions(deeds, depth) {
    const [{ holder }, keys, filters] = [this, [...this.#ticked], this.#filters];
    const isFiltered = filters.selector !== undefined || filters.cause !== undefined;
    const onGone = () => void (this.#trail = keys.length ? this.#trail : []);
    const scope = keys.length ? count(keys.length) : isFiltered ? "matching" : "all";
    const expected = scope === "all" ? depth : undefined;
    const target = { holder, onGone, expected, selection: keys.length ? { keys } : filters };
    return buttons(deeds.map((deed) => deedButton(deed, target, scope)));
  }

  /**
   * @param {Walked<Message> & { error?: string }} page
   * @param {boolean} mayTick
   */
  #rows({ items, next, error }, mayTick) {
    if (error) return h("p.empty.error", { role: "alert" }, error);
    if (!items.length) return empty(next ? "None so far. The next page looks further." : "No messages.");
    const isSchedule = items[0].due_ms !== null;
    const open = (/** @type {Message} */ it) => link(this.holder.messageHref(it.key), excerpt(it.body));
    /** @type {(Column<Message> | false)[]} */
    const columns = [
      mayTick && { label: this.#tick(items, "Select all"), class: "tight", cell: (it) => this.#tick([it], "Select") },
      { label: "Body", class: "excerpt", cell: open },
      isSchedule && { label: "For", class: "name minor", cell: (it) => destinationLink(it.destination) },
      !isSchedule && { label: "Id", class: "tight extra", cell: ({ id }) => shortId(id) },
      {
        label: h("span.unseen", null, "State"),
        class: "tight minor",
        cell: (it) => [
          it.in_flight && badge("plain", "In flight"),
          " ",
          it.redeliveries > 0 && badge("warn", "Redelivered"),
        ],
      },
      figures("Size", (it) => it.body.size_bytes, { format: size, class: "minor" }),
      { label: isSchedule ? "Due" : "Arrived", class: "number when", cell: (it) => moment(it.due_ms ?? it.arrival_ms) },
    ];
    return table(columns, items, ({ key }) => key);
  }

  /**
   * @param {Message[]} messages
   * @param {string} label
   */
  #tick(messages, label) {
    const checked = messages.every(({ key }) => this.#ticked.has(key));
    const onchange = () => {
      for (const { key } of messages) this.#ticked[checked ? "delete" : "add"](key);
      repaint();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
  }

  /**
   * @param {"selector" | "cause"} name
   * @param {string} value
   */
  #filter(name, value) {
    if (value) this.query.set(name, value);
    else this.query.delete(name);
    remember(this.query);
    // Until the matches are shown, nothing can be done to them.
    this.#page = undefined;
    this.#show([]);
  }

  /** @param {string[]} trail */
  #show(trail) {
    this.#trail = trail;
    repaint();
    refresh();
  }
}

/**
 * The ids of one producer differ only at their ends.
 * @param {string} id
 */
const shortId = (id) => h("span.muted", { title: id }, id.length > ID_CHARACTERS && "…", id.slice(-ID_CHARACTERS));
