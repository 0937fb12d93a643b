// Retrying, moving, copying and deleting messages, whether one or millions.

import { call } from "../api/client.js";
import { ask, describe } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, counted } from "../ui/format.js";
import { button, code, field, input } from "../ui/widgets.js";

/**
 * @import { Holder } from "../api/places.js"
 * @import { Progress, Queue, Rights, Selection } from "../api/types.js"
 *
 * @typedef {keyof typeof DEEDS} Deed
 * @typedef {object} Target
 * @property {Holder} holder
 * @property {Selection} selection
 * @property {number} [expected] How many that is, if it is known.
 * @property {() => void} [onGone] Called once messages have left the holder.
 */

const DEEDS = {
  retry: { verb: "Retry", done: "Retried", effect: "Each goes back to where it came from, and is delivered again." },
  move: { verb: "Move", done: "Moved", effect: "Whatever fails, each is in exactly one of the two queues." },
  copy: { verb: "Copy", done: "Copied", effect: "The originals stay." },
  purge: { verb: "Delete", done: "Deleted", effect: "This cannot be undone." },
};

/**
 * What the user may do with a holder's messages.
 * @param {{ rights: Rights } & Partial<Queue>} status
 * @returns {Deed[]}
 */
export function deedsFor({ rights: { read, write, admin }, destination, dead_letters }) {
  const mayTransfer = destination !== undefined && read;
  /** @type {[Deed, boolean | undefined][]} */
  const deeds = [
    ["retry", mayTransfer && admin && dead_letters],
    ["move", mayTransfer && admin],
    ["copy", mayTransfer && (admin || write)],
    ["purge", admin],
  ];
  return deeds.filter(([, isAllowed]) => isAllowed).map(([deed]) => deed);
}

/**
 * @param {Deed} deed
 * @param {Target} target
 * @param {string} [scope] As in "Retry all".
 */
export function deedButton(deed, target, scope = "") {
  const kind = deed === "purge" ? "danger" : undefined;
  return button(`${DEEDS[deed].verb} ${scope}`.trim(), () => askTo(deed, target), kind);
}

/**
 * @param {Deed} deed
 * @param {Target} target
 */
function askTo(deed, target) {
  const { verb, effect } = DEEDS[deed];
  const { holder, selection: { keys, selector, cause }, expected } = target;
  const filters = [
    selector && ["matches ", code(selector)],
    cause !== undefined && (cause ? ["has the cause ", code(cause)] : "has no stated cause"),
  ].filter(Boolean);
  const which = keys ? counted(keys.length, "message") : `all ${filters.length ? "matching " : ""}messages`;
  const needsQueue = deed === "move" || deed === "copy";
  ask({
    title: `${verb} ${which}?`,
    body: [
      h("p", null,
        keys ? "From " : "Every message in ",
        h("strong", null, holder.name),
        filters.map((filter, index) => [index ? " and " : " that ", filter]),
        !keys && expected !== undefined ? `: ${count(expected)} at the last count.` : "."),
      h("p", null, effect),
      needsQueue && field("To the queue", input({ name: "to", required: true }), "It is made if need be."),
    ],
    verb,
    isDestructive: !needsQueue,
    act: (work) => sweep(deed, target, needsQueue ? work.entry("to").trim() : undefined, work),
  });
}

/**
 * The broker works for about a second a call.
 * @param {Deed} deed
 * @param {Target} target
 * @param {string | undefined} to
 * @param {import("../ui/dialog.js").Work} work
 */
async function sweep(deed, { holder: { path, query }, selection, expected, onGone }, to, { report, stop }) {
  let [affected, skipped] = [0, 0];
  const tally = () => `${DEEDS[deed].done} ${counted(affected, "message")}`;
  /** @type {string | undefined} */
  let from;
  do {
    if (from) report(`${tally()} so far…`, expected && (affected + skipped) / expected);
    /** @type {Progress} */
    const step = await call("POST", `${path}/${deed}`, { query, json: { ...selection, to, from } }).catch((error) => {
      throw affected ? new Error(`${tally()}, and then stopped. ${describe(error)}`) : error;
    });
    [affected, skipped, from] = [affected + step.affected, skipped + step.skipped, step.next ?? undefined];
  } while (from && !stop.aborted);

  if (affected && deed !== "copy") onGone?.();
  if (from) return { warning: `${tally()}, and then stopped as you asked.` };
  if (skipped) return { warning: `${tally()}. ${count(skipped)} stayed: held by a consumer, or with nowhere to go.` };
  return affected ? `${tally()}.` : { warning: "No such message is there." };
}
