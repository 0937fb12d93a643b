// Where things are, in the API and in the console.

import { withQuery } from "./client.js";

/**
 * @import { Query } from "./client.js"
 *
 * What holds messages: a queue, a durable subscription or the schedule.
 * @typedef {object} Holder
 * @property {string} name For people.
 * @property {string} path
 * @property {Query} query What every call under its path needs.
 * @property {string} href Its page.
 * @property {(key: string) => string} messageHref
 */

/**
 * @param {string} page
 * @param {Query} [query]
 */
export const href = (page, query = {}) => withQuery(`#/${page}`, query);

/**
 * Leaves out the prefix where the API can do without it.
 * @param {string} destination
 */
export function nameOf(destination) {
  const name = destination.replace(/^(queue|topic):\/\//, "");
  return name === "." || name === ".." || name.includes("://") ? destination : name;
}

/**
 * The page of a destination. Patterns, composites and advisories have none.
 * @param {string} destination
 */
export function destinationHref(destination) {
  if (/,|(\/\/|\.)[*>](\.|$)|^topic:\/\/ActiveMQ\.Advisory\./.test(destination)) return null;
  return href(/^(temp-)?queue:/.test(destination) ? "queue" : "topic", { name: nameOf(destination) });
}

/**
 * @param {string} name
 * @returns {Holder}
 */
export const queueNamed = (name) => ({
  name,
  path: `/queues/${encodeURIComponent(name)}`,
  query: {},
  href: href("queue", { name }),
  messageHref: (key) => href("queue/message", { name, key }),
});

/**
 * @param {string} client_id
 * @param {string} name
 * @returns {Holder}
 */
export const subscriptionNamed = (client_id, name) => ({
  name,
  path: "/subscription",
  query: { client_id, name },
  href: href("subscription", { client_id, name }),
  messageHref: (key) => href("subscription/message", { client_id, name, key }),
});

/** @type {Holder} */
export const SCHEDULE = {
  name: "the schedule",
  path: "/schedule",
  query: {},
  href: href("scheduled"),
  messageHref: (key) => href("scheduled/message", { key }),
};
