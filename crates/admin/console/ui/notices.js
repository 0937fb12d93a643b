// Says how an action ended. Good news fades, and bad news waits to be dismissed.

import { h, patch } from "./dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 6000;

/**
 * @param {import("./widgets.js").Tone} tone
 * @param {string} text
 */
export function notify(tone, text) {
  const notice = document.createElement("div");
  const dismiss = () => notice.remove();
  patch(notice, h("div.callout", { class: tone },
    icon(tone === "good" ? "check" : "alert"),
    h("div.words", null, h("p", null, text)),
    h("button.quiet", { "aria-label": "Dismiss", onclick: dismiss }, icon("close"))));
  document.getElementById("notices")?.append(notice);
  if (tone === "good") setTimeout(dismiss, SHOWN_MS);
}
