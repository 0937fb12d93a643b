// The form for a new message.

import { call } from "../api/client.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code, field, input } from "../ui/widgets.js";

const PAIR = /^(.+?)(?::(boolean|byte|short|int|long|float|double|string))?\s*=\s*(.*)$/;

/** @param {{ name: string, path: string }} destination */
export function askToSend({ name, path }) {
  /** @type {(name: string, rows: number) => import("../ui/dom.js").Tag} */
  const area = (name, rows) => h("textarea.mono", { name, rows, spellcheck: "false", autofocus: name === "body" });
  const kinds = [["text", "Text"], ["base64", "Bytes, in Base64"], ["entries", "Map, written like the properties"]];
  ask({
    title: `Send to ${name}`,
    body: [
      field("Kind", h("select", { name: "kind" }, kinds.map(([value, label]) => h("option", { value }, label)))),
      field("Body", area("body", 6)),
      field("Properties", area("properties", 2),
        ["One on a line: ", code("region=eu"), ", or with a Java type, ", code("weight:int=7")]),
      h("details", null,
        h("summary", null, "Headers"),
        h("div.fields", null,
          field("Priority", input({ name: "priority", type: "number", min: 0, max: 9, placeholder: 4 })),
          field("Seconds to live", input({ name: "life", type: "number", min: 0, placeholder: "For ever" })),
          field("Correlation id", input({ name: "correlation_id" })),
          field("Reply to", input({ name: "reply_to" })),
          field("Type", input({ name: "type" })),
          field("Group", input({ name: "group" })),
          h("label.tick", null, input({ name: "persistent", type: "checkbox", checked: true }), "Persistent"))),
    ],
    verb: "Send",
    async act({ entry }) {
      const [kind, body] = [entry("kind"), entry("body")];
      const headers = ["correlation_id", "reply_to", "type", "group"].map((name) => [name, entry(name) || undefined]);
      const json = {
        [kind]: kind === "entries" ? pairs(body) : kind === "base64" ? body.replace(/\s/g, "") : body,
        properties: pairs(entry("properties")),
        persistent: !!entry("persistent"),
        priority: Number(entry("priority") || 4),
        time_to_live_ms: 1000 * Number(entry("life")),
        ...Object.fromEntries(headers),
      };
      const { id } = await call("POST", `${path}/messages`, { json });
      return `Sent ${id}.`;
    },
  });
}

/**
 * Values stay text for the broker to read, since a `long` does not fit a number of JavaScript's.
 * @param {string} text
 */
function pairs(text) {
  const lines = text.split("\n").map((line) => line.trim()).filter(Boolean);
  return Object.fromEntries(lines.map((line) => {
    const [, name, type = "string", value] = PAIR.exec(line) ?? [];
    if (!name) throw new Error(`“${line}” is not of the form name=value`);
    return [name, { type, value }];
  }));
}
