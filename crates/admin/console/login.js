import { setLogin } from "./api/client.js";
import { brand } from "./frame.js";
import { h } from "./ui/dom.js";
import { refresh } from "./ui/screen.js";
import { button, field, input } from "./ui/widgets.js";

/**
 * @param {string} [cause] Why the last login was refused.
 * @param {() => void} [stayAnonymous] If the broker allows that.
 */
export function loginForm(cause, stayAnonymous) {
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  function submit(event) {
    event.preventDefault();
    const entries = new FormData(event.target);
    setLogin(String(entries.get("user")), String(entries.get("password")));
    refresh();
  }

  return h("form.card.login", { onsubmit: submit, role: "main" },
    brand("Log in as one of the broker's users"),
    field("User", input({ name: "user", autocomplete: "username", required: true, autofocus: true })),
    field("Password", input({ name: "password", type: "password", autocomplete: "current-password" })),
    cause && h("p.error", { role: "alert" }, cause),
    h("button.primary", null, "Log in"),
    stayAnonymous && button("Go on without a login", stayAnonymous, "quiet"));
}
