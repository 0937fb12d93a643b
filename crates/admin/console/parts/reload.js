import { call } from "../api/client.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { button } from "../ui/widgets.js";

/** @param {import("../api/types.js").Session} session */
export function reloadButton(session) {
  return session.role === "administrator" && button("Reload config", () => ask({
    title: "Reload the config file?",
    body: h("p", null,
      "Users, rights, policies and federations become those of the file, and a federation that is not in it ends. ",
      "A faulty file changes nothing."),
    verb: "Reload",
    isDestructive: true,
    async act() {
      const { needs_restart: keys } = await call("POST", "/reload");
      return keys.length ? { warning: `Reloaded, but these need a restart: ${keys.join(", ")}.` } : "Reloaded.";
    },
  }));
}
