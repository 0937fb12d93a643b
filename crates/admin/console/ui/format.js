// Numbers, sizes and times, for people.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
/** @type {[string, number][]} */
const TIME_UNITS = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value */
export const short = (value) => SHORT.format(value);

/** @param {number} value */
export const rate = (value) => (value < 10 ? String(Number(value.toFixed(1))) : count(value));

/**
 * As in "1 message" and "2,000 messages".
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.max(0, Math.floor(Math.log2(bytes) / 10));
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${SIZE_UNITS[power]}`;
}

/**
 * In its two largest units, as in "3 h 12 min".
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  const index = TIME_UNITS.findIndex(([, length]) => seconds >= length);
  if (index < 0) return "0 s";
  const [[unit, length], lesser] = TIME_UNITS.slice(index);
  const [whole, rest] = [Math.floor(seconds / length), lesser ? Math.floor((seconds % length) / lesser[1]) : 0];
  return rest && whole < 10 ? `${whole} ${unit} ${rest} ${lesser[0]}` : `${count(whole)} ${unit}`;
}

/**
 * In the browser's time zone, as in "2026-03-01 14:05:09". A sender may have set a time that no calendar has.
 * @param {number} at Milliseconds since 1970.
 */
export function moment(at) {
  const local = new Date(at - new Date(at).getTimezoneOffset() * 60_000);
  return Number.isNaN(local.getTime()) ? String(at) : local.toISOString().slice(0, -5).replace("T", " ");
}

/** @param {number} at */
export const timeOfDay = (at) => moment(at).slice(-8);

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * The broker's causes are clauses.
 * @param {string} clause
 */
export const sentence = (clause) => capitalised(clause) + (/[.?]$/.test(clause) ? "" : ".");
