// A table that the broker searches, sorts and cuts into pages, so its cost here does not depend on its length.

import { get } from "../api/client.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { refresh, remember } from "../ui/screen.js";
import { table } from "../ui/table.js";
import { empty, input, pager } from "../ui/widgets.js";

/**
 * @import { Query } from "../api/client.js"
 * @import { Listed } from "../api/types.js"
 * @import { View } from "../ui/dom.js"
 * @import { Column } from "../ui/table.js"
 */

const ROWS = 50;
const TYPING_MS = 200;

export class Listing {
  #typing = 0;
  /** What the field starts with. From then on it is the user's. */
  #firstSearch;

  /**
   * @param {string} path
   * @param {string} noun What it lists, in the plural.
   * @param {URLSearchParams} query The page's, in which it keeps its search, order and offset.
   * @param {Query} [preset] What the API is asked unless the user chooses otherwise.
   */
  constructor(path, noun, query, preset = {}) {
    this.path = path;
    this.noun = noun;
    this.query = query;
    this.preset = preset;
    this.#firstSearch = query.get("search");
  }

  /** @returns {Query} */
  get #wanted() {
    return { ...this.preset, ...Object.fromEntries(this.query) };
  }

  get #offset() {
    return Number(this.query.get("offset"));
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<any>}
   */
  async load(signal) {
    const page = await get(this.path, signal, { ...this.#wanted, limit: ROWS });
    if (page.items.length || !this.#offset) return page;
    // The list has shrunk from under this page.
    this.query.delete("offset");
    return this.load(signal);
  }

  /**
   * Changes what is listed, and goes to its first page unless an offset is among the changes.
   * @param {Query} changes
   */
  choose(changes, delay = 0) {
    for (const [name, value] of Object.entries({ offset: null, ...changes })) {
      if (value) this.query.set(name, String(value));
      else this.query.delete(name);
    }
    remember(this.query);
    clearTimeout(this.#typing);
    this.#typing = setTimeout(refresh, delay);
  }

  /**
   * @template T
   * @param {Listed<T>} page
   * @param {(Column<T> | false)[]} columns
   * @param {(row: T) => string} keyOf
   * @param {View} [tools] What stands opposite the search field.
   */
  view({ items, total }, columns, keyOf, tools) {
    const [{ search, sort, order }, offset] = [this.#wanted, this.#offset];
    const sorting = {
      sort: String(sort),
      isDescending: order === "desc",
      choose: (/** @type {string} */ column, /** @type {boolean} */ isNumber) =>
        this.choose({ sort: column, order: (column === sort ? order !== "desc" : isNumber) ? "desc" : "asc" }),
    };
    const label = `Search ${this.noun}`;
    const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) =>
      this.choose({ search: target.value.trim() }, TYPING_MS);
    const turn = (/** @type {number} */ to) => () => this.choose({ offset: Math.max(0, to) });
    const field = input({ type: "search", placeholder: label, "aria-label": label, value: this.#firstSearch, oninput });
    const none = search ? `No ${this.noun} match “${search}”.` : `There are no ${this.noun}.`;
    return h("section.card", { key: this.noun },
      h("div.toolbar", null, h("div.search", null, icon("search"), field), tools),
      items.length ? table(columns, items, keyOf, sorting) : empty(none),
      total > ROWS && pager(
        `${count(offset + 1)}–${count(offset + items.length)} of ${count(total)}`,
        offset > 0 && turn(offset - ROWS),
        offset + ROWS < total && turn(offset + ROWS)));
  }
}
