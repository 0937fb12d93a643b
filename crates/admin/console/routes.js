// Which page an address shows. All of an address is in its fragment, as in `#/queue?name=orders`.

import { queueNamed, SCHEDULE, subscriptionNamed } from "./api/places.js";
import { branchesPage } from "./pages/branches.js";
import { connectionsPage, consumersPage } from "./pages/clients.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { federationPage } from "./pages/federation.js";
import { messagePage } from "./pages/message.js";
import { overviewPage } from "./pages/overview.js";
import { queuePage, queuesPage } from "./pages/queues.js";
import { scheduledPage } from "./pages/scheduled.js";
import { storagePage } from "./pages/storage.js";
import { subscriptionPage, subscriptionsPage } from "./pages/subscriptions.js";
import { topicPage, topicsPage } from "./pages/topics.js";

/**
 * @import { Survey } from "./api/survey.js"
 * @import { Session } from "./api/types.js"
 * @import { View } from "./ui/dom.js"
 *
 * @typedef {object} Load
 * @property {Session} session
 * @property {AbortSignal} signal Raised when the user wants something else.
 * @property {boolean} isAsked False for a mere poll, which must read no messages.
 *
 * @typedef {(survey: Survey) => View} Painter
 * @typedef {{ title: string, load: (load: Load) => Promise<Painter> }} Page
 */

/**
 * The page, and the section of the navigation that it belongs to.
 * @param {string} fragment
 * @returns {{ section: string, page: Page }}
 */
export function open(fragment) {
  const [path, ...rest] = fragment.slice("#/".length).split("?");
  const query = new URLSearchParams(rest.join("?"));
  const [name, key, clientId] = ["name", "key", "client_id"].map((name) => query.get(name) ?? "");
  const [queue, subscription] = [queueNamed(name), subscriptionNamed(clientId, name)];

  /** @type {Record<string, [section: string, make: () => Page]>} */
  const routes = {
    queues: ["queues", () => queuesPage(query)],
    queue: ["queues", () => queuePage(queue, query)],
    "queue/message": ["queues", () => messagePage(queue, key)],
    "dead-letters": ["dead-letters", () => deadLettersPage(query)],
    topics: ["topics", () => topicsPage(query)],
    topic: ["topics", () => topicPage(name)],
    subscriptions: ["subscriptions", () => subscriptionsPage(query)],
    subscription: ["subscriptions", () => subscriptionPage(subscription, query)],
    "subscription/message": ["subscriptions", () => messagePage(subscription, key)],
    scheduled: ["scheduled", () => scheduledPage(query)],
    "scheduled/message": ["scheduled", () => messagePage(SCHEDULE, key)],
    connections: ["connections", () => connectionsPage(query)],
    consumers: ["consumers", () => consumersPage(query)],
    federation: ["federation", federationPage],
    transactions: ["transactions", () => branchesPage(query)],
    storage: ["storage", () => storagePage(query)],
  };
  const [section, make] = Object.hasOwn(routes, path) ? routes[path] : ["", overviewPage];
  return { section, page: make() };
}
