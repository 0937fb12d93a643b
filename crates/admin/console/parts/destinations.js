// Making and removing queues, topics and subscriptions.

import { call } from "../api/client.js";
import { href } from "../api/places.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { button, field, input } from "../ui/widgets.js";

/**
 * @param {"queue" | "topic"} kind
 * @param {import("../api/types.js").Session} session
 */
export const createButton = (kind, { role }) =>
  role === "administrator" && button(`New ${kind}`, () => askToCreate(kind));

/** @param {"queue" | "topic"} kind */
function askToCreate(kind) {
  ask({
    title: `New ${kind}`,
    body: field("Name", input({ name: "name", required: true, pattern: ".*\\S.*" })),
    verb: "Create",
    async act({ entry }) {
      const typed = entry("name").trim();
      const name = /^\.\.?$/.test(typed) ? `${kind}://${typed}` : typed;
      await call("PUT", `/${kind}s/${encodeURIComponent(name)}`);
      location.hash = href(kind, { name });
      return `The ${kind} ${typed} is ready.`;
    },
  });
}

/**
 * @param {"queue" | "topic" | "subscription"} kind
 * @param {{ name: string, path: string, query?: import("../api/client.js").Query }} place
 * @param {string} contents What goes with it.
 */
export function askToRemove(kind, { name, path, query }, contents) {
  ask({
    title: `Delete this ${kind}?`,
    body: h("p", null, h("strong", null, name), ` is deleted with ${contents}. This cannot be undone.`),
    verb: `Delete ${kind}`,
    isDestructive: true,
    async act() {
      await call("DELETE", path, { query });
      location.replace(href(`${kind}s`));
      return `Deleted ${name}.`;
    },
  });
}
