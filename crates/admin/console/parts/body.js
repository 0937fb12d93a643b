// Shows a message's body and its typed values.

import { asText, hexDump, isJson, json } from "../ui/documents.js";
import { h } from "../ui/dom.js";
import { count, counted, size } from "../ui/format.js";
import { repaint } from "../ui/screen.js";
import { table } from "../ui/table.js";
import { button, buttons, card, choice, empty, facts, muted } from "../ui/widgets.js";

/**
 * @import { Body, Value } from "../api/types.js"
 * @import { View } from "../ui/dom.js"
 */

// More than these would freeze the page. A download has it all.
const MAX_CHARACTERS = 1 << 19;
const MAX_DUMPED_BYTES = 1 << 16;
const MAX_ROWS = 1000;

/** @param {string} base64 */
function decode(base64) {
  const binary = atob(base64);
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
}

/**
 * A body in one line.
 * @param {Body} body
 */
export function excerpt({ type, text, base64, entries, items, url, size_bytes }) {
  const words = text ?? url ?? (type === "bytes" ? asText(decode(base64 ?? "")) : null);
  if (entries) return plain({ type: "map", value: entries });
  if (items) return plain({ type: "list", value: items });
  if (words?.trim()) return words;
  return type === "object" ? "A Java object" : base64 ? counted(size_bytes, "byte") : "No body";
}

/**
 * @param {Value} typed
 * @returns {string}
 */
function plain(typed) {
  if (typed.type === "list") return `[${typed.value.map(plain).join(", ")}]`;
  if (typed.type === "map") {
    return `{${Object.entries(typed.value).map(([name, value]) => `${name}: ${plain(value)}`).join(", ")}}`;
  }
  if (typed.type !== "bytes") return String(typed.value);
  const bytes = decode(typed.value);
  const digits = Array.from(bytes.subarray(0, MAX_DUMPED_BYTES), (byte) => byte.toString(16).padStart(2, "0"));
  return digits.join(" ") + (bytes.length > MAX_DUMPED_BYTES ? "…" : "");
}

/** @param {[name: string, value: Value][]} values */
export function valueTable(values) {
  const clipped = (/** @type {string} */ text) => text.slice(0, MAX_CHARACTERS) + (text[MAX_CHARACTERS] ? "…" : "");
  return [
    table([
      { label: "Name", class: "name", cell: ([name]) => name },
      { label: "Value", class: "value", cell: ([, value]) => clipped(plain(value)) },
      { label: "Type", class: "tight", cell: ([, { type }]) => muted(type) },
    ], values.slice(0, MAX_ROWS), ([name]) => name),
    values.length > MAX_ROWS && h("footer", null, `The first ${count(MAX_ROWS)} of ${count(values.length)}.`),
  ];
}

/**
 * Each way in which a body can be shown, the most readable first.
 * @param {Body} body
 * @param {Uint8Array | null} bytes
 * @returns {[label: string, make: () => View][]}
 */
function formsOf({ type, text, entries, items, url, mime_type }, bytes) {
  if (entries) return [["Map", () => valueTable(Object.entries(entries))]];
  if (items) return [["Stream", () => valueTable(items.map((item, index) => [count(index + 1), item]))]];
  if (type === "blob") return [["Blob", () => facts([["URL", url], ["Media type", mime_type]])]];
  if (!bytes?.length) return [["Empty", () => empty("No body.")]];

  /** @type {(content: View, isCut: boolean, kind?: string) => View} */
  const block = (content, isCut, kind) => [
    h("pre", { class: kind, tabindex: 0 }, content),
    isCut && h("footer", null, "This is only its start. Download it to see the rest."),
  ];
  const words = text ?? (type === "bytes" ? asText(bytes) : null) ?? "";
  const isLong = words.length > MAX_CHARACTERS;
  /** @type {([label: string, make: () => View] | false)[]} */
  const forms = [
    !isLong && isJson(words) && ["JSON", () => block(json(words), false)],
    words !== "" && ["Text", () => block(words.slice(0, MAX_CHARACTERS), isLong)],
    ["Bytes", () => block(hexDump(bytes.subarray(0, MAX_DUMPED_BYTES)), bytes.length > MAX_DUMPED_BYTES, "bytes")],
  ];
  return forms.filter((form) => form !== false);
}

/**
 * Returns what draws a body's card. A form is laid out when it is chosen, and not with each poll.
 * @param {Body} body
 * @param {string} fileName
 */
export function bodyCard(body, fileName) {
  const { text, base64, entries, items } = body;
  const bytes = text != null ? new TextEncoder().encode(text) : base64 != null ? decode(base64) : null;
  const forms = new Map(formsOf(body, bytes));
  let chosen = [...forms.keys()][0];
  let content = forms.get(chosen)?.();

  /** @param {string} label */
  function choose(label) {
    [chosen, content] = [label, forms.get(label)?.()];
    repaint();
  }

  function download() {
    const file = new Blob([bytes ?? JSON.stringify(entries ?? items)], { type: "application/octet-stream" });
    const href = URL.createObjectURL(file);
    const suffix = text != null ? "txt" : bytes ? "bin" : "json";
    Object.assign(document.createElement("a"), { href, download: `${fileName}.${suffix}` }).click();
    URL.revokeObjectURL(href);
  }

  const notes = [
    body.type === "object" && "A serialised Java object. It is never opened.",
    body.truncated && "It is too large to be read in full. This is only its start, and so is a download.",
    body.error && `It cannot be read to its end: ${body.error}`,
  ];
  return () => card("Body", [content, notes.map((note) => note && h("footer", null, note))], buttons(
    muted([body.type, size(body.size_bytes), body.compressed && "compressed"].filter(Boolean).join(" · ")),
    forms.size > 1 && choice([...forms.keys()].map((label) => [label, label]), chosen, choose),
    !!(bytes?.length || entries || items) && button("Download", download)));
}
