import { h } from "./dom.js";
import { count } from "./format.js";

/** @import { View } from "./dom.js" */

/**
 * @template T
 * @typedef {object} Column
 * @property {View} label
 * @property {(row: T) => View} cell
 * @property {string} [class] `extra` ones go on a narrow screen, and `minor` ones on a phone.
 * @property {string} [sort] The API's name for it.
 */

/** @typedef {{ sort: string, isDescending: boolean, choose: (sort: string, isNumber: boolean) => void }} Order */

/**
 * @template T
 * @param {(Column<T> | false)[]} wanted
 * @param {T[]} rows
 * @param {(row: T) => string} keyOf
 * @param {Order} [order]
 */
export function table(wanted, rows, keyOf, order) {
  const columns = wanted.filter((column) => column !== false);
  const head = columns.map(({ label, sort, class: kind }) => {
    if (!sort || !order) return h("th", { class: kind }, label);
    const direction = sort === order.sort && (order.isDescending ? "descending" : "ascending");
    const onclick = () => order.choose(sort, !!kind?.includes("number"));
    return h("th", { class: kind, "aria-sort": direction }, h("button", { onclick }, label));
  });
  const body = rows.map((row) =>
    h("tr", { key: keyOf(row) }, columns.map((column) => h("td", { class: column.class }, column.cell(row)))));
  return h("div.scroller", null, h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body)));
}

/**
 * A column of figures, in which the zeros recede.
 * @template T
 * @param {string} label
 * @param {(row: T) => number | null} value
 * @param {{ sort?: string, class?: string, format?: (value: number) => string }} [options]
 * @returns {Column<T>}
 */
export function figures(label, value, { sort, class: kind = "", format = count } = {}) {
  const cell = (/** @type {T} */ row) => {
    const figure = value(row);
    return figure ? format(figure) : h("span.muted", null, figure === null ? "–" : format(0));
  };
  return { label, cell, sort, class: `number ${kind}` };
}

/**
 * A column whose cells explain themselves.
 * @template T
 * @param {(row: T) => View} cell
 * @returns {Column<T>}
 */
export const actions = (cell) => ({
  label: h("span.unseen", null, "Actions"),
  cell: (row) => h("div.buttons", null, cell(row)),
  class: "tight",
});
