// Lays out JSON and bytes for reading.

import { h } from "./dom.js";

const TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
/** Colours cost an element for each token. */
const MAX_COLOURED_TOKENS = 20_000;
/** Else the indentation of a deep document would grow with the square of its size. */
const MAX_INDENT = 32;
const BYTES_PER_ROW = 16;

/** @param {string} text */
export function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

/**
 * Indents the sender's own tokens. Parsing and printing would round long numbers, and drop repeated names.
 * @param {string} text Valid JSON.
 */
export function json(text) {
  const tokens = text.match(TOKEN) ?? [];
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  const pieces = tokens.map((token, index) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    if (token === ":") return ": ";
    if (tokens.length > MAX_COLOURED_TOKENS) return token;
    const kind = tokens[index + 1] === ":" ? "name" : token.startsWith('"') ? "string" : "literal";
    return h("span", { class: `json-${kind}` }, token);
  });
  return tokens.length > MAX_COLOURED_TOKENS ? pieces.join("") : pieces;
}

/**
 * Offsets, hexadecimal and ASCII.
 * @param {Uint8Array} bytes
 */
export function hexDump(bytes) {
  const rows = [];
  for (let offset = 0; offset < bytes.length; offset += BYTES_PER_ROW) {
    const row = [...bytes.subarray(offset, offset + BYTES_PER_ROW)];
    const digits = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : "·")).join("");
    rows.push(`${offset.toString(16).padStart(8, "0")}  ${digits.padEnd(3 * BYTES_PER_ROW)} ${letters}`);
  }
  return rows.join("\n");
}

/**
 * What the bytes say, if they are UTF-8 without control characters. They may end within a character.
 * @param {Uint8Array} bytes
 */
export function asText(bytes) {
  const text = new TextDecoder().decode(bytes, { stream: true });
  return /[^\P{Cc}\t\r\n]|\uFFFD/u.test(text) ? null : text;
}
