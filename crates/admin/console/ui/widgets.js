// The small pieces that pages share.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/**
 * @import { Props, View } from "./dom.js"
 * @typedef {"good" | "warn" | "bad" | "plain"} Tone
 */

/**
 * @param {string} href
 * @param {View} label
 */
export const link = (href, label) => h("a", { href }, label);

/**
 * @param {string} label
 * @param {() => unknown} act
 * @param {"primary" | "danger" | "quiet"} [kind]
 */
export const button = (label, act, kind) =>
  h("button", { type: "button", key: label, class: kind, onclick: () => void act() }, label);

/** @param {...View} items */
export const buttons = (...items) => h("div.buttons", null, items);

/**
 * @param {Tone} tone
 * @param {View} label
 */
export const badge = (tone, label) => h("span.badge", { class: tone }, label);

/** @param {View} text */
export const muted = (text) => h("span.muted", null, text);

/** @param {View} text */
export const code = (text) => h("code", null, text);

/** @param {View} text */
export const empty = (text) => h("p.empty", null, text);

/**
 * The top of a page.
 * @param {string} title
 * @param {{ trail?: View[], about?: View, actions?: View }} [parts]
 */
export function heading(title, { trail, about, actions } = {}) {
  return h("header.heading", null,
    h("div", null,
      trail && h("div.trail", null, trail.map((step) => [step, icon("next")])),
      h("h1", null, title),
      about && h("p.muted", null, about)),
    buttons(actions));
}

/**
 * @param {string} title
 * @param {View} content
 * @param {View} [aside] What stands opposite the title.
 */
export function card(title, content, aside) {
  return h("section.card", { key: title }, h("header", null, h("h2", null, title), aside), content);
}

/**
 * Something that the reader should not miss.
 * @param {Tone} tone
 * @param {string} title
 * @param {View[]} paragraphs
 * @param {View} [actions]
 */
export function callout(tone, title, paragraphs, actions) {
  return h("section.callout", { class: tone },
    icon(tone === "good" ? "check" : "alert"),
    h("div.words", null, h("h2", null, title), paragraphs.map((words) => words && h("p", null, words))),
    actions && buttons(actions));
}

/** @param {[label: string, value: View][]} figures */
export function tiles(figures) {
  return h("dl.card.tiles", null,
    figures.map(([label, value]) => h("div", null, h("dt", null, label), h("dd", null, value))));
}

/**
 * Those without a value are left out.
 * @param {[label: string, value: View][]} pairs
 */
export function facts(pairs) {
  return h("dl.facts", null,
    pairs.map(([label, value]) => value && [h("dt", { key: label }, label), h("dd", { key: label }, value)]));
}

/**
 * A bar, to stand beside the figure that it shows.
 * @param {number} fraction
 * @param {Tone} [tone]
 */
export function meter(fraction, tone) {
  const width = `${(100 * Math.min(1, fraction || 0)).toFixed(1)}%`;
  return h("svg.meter", { class: tone, "aria-hidden": "true" }, h("rect", { width, height: "100%" }));
}

/**
 * A control with its label.
 * @param {string} label
 * @param {View} control
 * @param {View} [hint]
 */
export const field = (label, control, hint) =>
  h("label.field", { key: label }, h("span", null, label), control, hint && h("small", null, hint));

/**
 * A field for names and code, which a browser should neither correct nor remember.
 * @param {Props} props
 */
export const input = (props) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });

/**
 * One of a few ways to see something.
 * @template {string | null} T
 * @param {[value: T, label: string][]} options
 * @param {T} chosen
 * @param {(value: T) => void} choose
 */
export function choice(options, chosen, choose) {
  return h("div.choice", { role: "group" }, options.map(([value, label]) =>
    h("button.quiet", { "aria-pressed": String(value === chosen), onclick: () => choose(value) }, label)));
}

/**
 * The foot of a list. A button that leads nowhere stays in place, so that it keeps the focus.
 * @param {View} words
 * @param {(() => void) | false} back
 * @param {(() => void) | false} on
 */
export function pager(words, back, on) {
  /** @type {(label: string, turn: (() => void) | false) => View} */
  const step = (label, turn) => {
    const onclick = (/** @type {{ target: Element }} */ { target }) => {
      if (!turn) return;
      target.closest(".card")?.scrollIntoView();
      turn();
    };
    return h("button", { "aria-disabled": String(!turn), onclick }, label);
  };
  return h("footer", null, h("span", null, words), (back || on) && buttons(step("Previous", back), step("Next", on)));
}
