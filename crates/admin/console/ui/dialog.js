// Asks before an action, shows its progress, and keeps what was typed if it fails.

import { h, patch } from "./dom.js";
import { sentence } from "./format.js";
import { notify } from "./notices.js";
import { refresh } from "./screen.js";
import { buttons } from "./widgets.js";

/**
 * @import { View } from "./dom.js"
 *
 * @typedef {object} Work
 * @property {(name: string) => string} entry What a field of the form holds.
 * @property {(words: string, fraction?: number) => void} report Shows how far it has come, and offers to stop.
 * @property {AbortSignal} stop Raised when the user takes that offer.
 *
 * How it ended: in words alone if all went well.
 * @typedef {string | { warning: string }} Outcome
 *
 * @typedef {object} Question
 * @property {string} title
 * @property {View} body
 * @property {string} verb The label of the button that says yes.
 * @property {boolean} [isDestructive] Then a hasty Enter says no.
 * @property {(work: Work) => Promise<Outcome>} act
 */

/** @param {Question} question */
export function ask({ title, body, verb, isDestructive, act }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  /** @type {{ stopper?: AbortController, progress?: { words: string, fraction?: number }, error?: string }} */
  let state = {};

  const paint = () =>
    patch(dialog, h("form", { onsubmit: submit },
      h("h2", null, title),
      body,
      state.progress && h("div.progress", { role: "status" },
        h("progress", { value: state.progress.fraction }),
        state.progress.words),
      state.error && h("p.error", { role: "alert" }, state.error),
      buttons(
        h("button", { type: "button", autofocus: isDestructive, onclick: cancel }, state.progress ? "Stop" : "Cancel"),
        h("button.primary", { class: isDestructive && "danger", "aria-disabled": String(!!state.stopper) }, verb))));

  /** @param {Event} event */
  function cancel(event) {
    event.preventDefault();
    if (state.progress) state.stopper?.abort();
    else dialog.close();
  }

  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  async function submit(event) {
    event.preventDefault();
    if (state.stopper) return;
    const [entries, stopper] = [new FormData(event.target), new AbortController()];
    state = { stopper };
    paint();
    try {
      const outcome = await act({
        entry: (name) => String(entries.get(name) ?? ""),
        report(words, fraction) {
          state.progress = { words, fraction };
          paint();
        },
        stop: stopper.signal,
      });
      dialog.close();
      tell(outcome);
    } catch (error) {
      state = { error: describe(error) };
      if (dialog.open) paint();
      else notify("bad", describe(error));
    }
    refresh();
  }

  dialog.ariaLabel = title;
  dialog.oncancel = cancel;
  dialog.onclose = () => {
    state.stopper?.abort();
    dialog.remove();
  };
  paint();
  dialog.showModal();
}

/**
 * Does at once what is harmless.
 * @param {() => Promise<Outcome>} act
 */
export async function attempt(act) {
  await act().then(tell, (error) => notify("bad", describe(error)));
  refresh();
}

/** @param {Outcome} outcome */
function tell(outcome) {
  if (typeof outcome === "string") notify("good", outcome);
  else notify("warn", outcome.warning);
}

/** @param {unknown} error */
export const describe = (error) => sentence(error instanceof Error ? error.message : String(error));
