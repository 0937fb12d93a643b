// What surrounds a page: the navigation, with a count wherever something needs attention, and the user.

import { href } from "./api/places.js";
import { troubledLinks } from "./parts/links.js";
import { reloadButton } from "./parts/reload.js";
import { h } from "./ui/dom.js";
import { sentence, short } from "./ui/format.js";
import { icon } from "./ui/icons.js";
import { badge, button, callout } from "./ui/widgets.js";

/**
 * @import { Survey } from "./api/survey.js"
 * @import { Session } from "./api/types.js"
 * @import { View } from "./ui/dom.js"
 * @import { IconName } from "./ui/icons.js"
 */

const THEME_KEY = "towline.theme";

/** @type {[section: string, label: string, icon: IconName][][]} */
const SECTIONS = [
  [
    ["", "Overview", "overview"],
    ["queues", "Queues", "queue"],
    ["dead-letters", "Dead letters", "letter"],
    ["topics", "Topics", "topic"],
    ["subscriptions", "Subscriptions", "bookmark"],
    ["scheduled", "Scheduled", "clock"],
  ],
  [
    ["connections", "Connections", "plug"],
    ["consumers", "Consumers", "inbox"],
  ],
  [
    ["federation", "Federation", "link"],
    ["transactions", "Transactions", "branch"],
    ["storage", "Storage", "disk"],
  ],
];

document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";

/**
 * @param {object} parts
 * @param {Session} [parts.session]
 * @param {Survey} [parts.survey]
 * @param {string} parts.section
 * @param {View} parts.banner What is wrong, if the content is old or missing.
 * @param {View} parts.content
 * @param {() => void} parts.switchUser
 */
export function frame({ session, survey, section, banner, content, switchUser }) {
  // The last group is about the whole broker, which a user with only some grants may not see.
  const groups = session?.role === "user" ? SECTIONS.slice(0, -1) : SECTIONS;
  const alerts = survey ? alertsOf(survey) : {};
  const navigation = groups.map((group) =>
    h("ul", null, group.map(([page, label, symbol]) =>
      h("li", null,
        h("a", { href: href(page), "aria-current": page === section && "page" }, icon(symbol), label, alerts[page])))));
  return h("div.frame", null,
    h("header.side", null,
      h("button.skip", { onclick: () => document.querySelector("main")?.focus() }, "Skip to the page"),
      brand(session?.name),
      h("nav", null, navigation),
      h("div.account", null,
        h("span", { title: session?.role }, session?.user, session?.role === "viewer" && " (read-only)"),
        h("button.quiet", { "aria-label": "Switch between light and dark", onclick: switchTheme }, icon("theme")),
        session?.has_users && button(session.user === null ? "Log in" : "Log out", switchUser, "quiet"))),
    h("main", { tabindex: -1 },
      h("div.banner", { role: "alert" }, banner || (session && notServing(session))),
      h("div.page", { key: "page", class: banner && "stale" }, content)));
}

/** @param {string} [caption] */
export function brand(caption) {
  return h("div.brand", null,
    h("img", { src: "console/logo.svg", alt: "" }),
    h("div", null, h("strong", null, "Towline"), h("span", null, caption)));
}

/**
 * @param {Survey} survey
 * @returns {Record<string, View>}
 */
function alertsOf({ stuck, deadLetters, federations, overview }) {
  /** @type {(tone: "warn" | "bad", count: number, meaning: string) => View} */
  const alert = (tone, count, meaning) => count > 0 && badge(tone, [short(count), h("span.unseen", null, meaning)]);
  return {
    queues: alert("bad", stuck.total, " not draining"),
    "dead-letters": alert("warn", deadLetters.reduce((sum, { depth }) => sum + depth, 0), " messages"),
    federation: alert("bad", troubledLinks(federations).length, " links in trouble"),
    storage: (overview.disk_full || overview.at_store_limit) && badge("bad", "Full"),
  };
}

/** @param {Session} session */
function notServing(session) {
  if (session.state === "serving") return null;
  return callout("warn", `This broker is ${session.state.replace("-", " ")}`, [
    session.state_reason && sentence(session.state_reason),
    "The page will appear when it serves.",
  ], reloadButton(session));
}

/** Going back to the system's theme means following it again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = wanted === system ? "" : wanted;
  localStorage.setItem(THEME_KEY, document.documentElement.dataset.theme);
}
