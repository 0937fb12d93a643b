// This broker's links: a picture of them all, and then each in detail.

import { call, Failure } from "../api/client.js";
import { destinationLink } from "../parts/backlog.js";
import { healthOf } from "../parts/links.js";
import { ask, attempt } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { capitalised, count, counted, duration, sentence } from "../ui/format.js";
import { badge, button, buttons, card, code, empty, facts, field, heading, muted } from "../ui/widgets.js";

/** @import { Demand, Federation, Link } from "../api/types.js" */

const SHOWN_DEMAND = 200;
const EXAMPLE = `[[federation]]
name = "sites"

[[federation.upstream]]
name = "west"
url = "tcp://west:61616"
policies = ["orders"]

[[federation.queue-policy]]
name = "orders"
include = ["orders.>"]`;

/** @returns {import("../routes.js").Page} */
export function federationPage() {
  return {
    title: "Federation",
    async load({ session }) {
      if (session.role === "user") throw new Failure(403, "only administrators and viewers see the federation");
      const mayChange = session.role === "administrator";
      return ({ federations, overview }) => [
        heading("Federation", {
          about: "The links that this broker runs. Those that others run to it are among its connections.",
          actions: mayChange && button("Deploy a federation", askToDeploy),
        }),
        h("section.card", null, picture(session.name, federations.flatMap(({ links }) => links))),
        federations.map((it) => card(it.name,
          it.links.length ? it.links.map((link) => details(link, overview.now_ms)) : empty("It has no links."),
          buttons(it.state !== "started" && badge("plain", it.state), mayChange && federationActions(it)))),
      ];
    },
  };
}

/**
 * A box for each broker, and an arrow for each link, in the direction of its messages.
 * @param {string} name
 * @param {Link[]} links
 */
function picture(name, links) {
  if (!links.length) return empty("This broker has no links.");
  const peers = [...Map.groupBy(links, ({ url }) => url)].map(([url, links]) => {
    const wires = links.map((link) => {
      const { tone, word } = healthOf(link);
      return h("div.wire", { class: `${tone} ${link.role === "upstream" ? "inward" : "outward"}` },
        badge(tone, [h("span.minor", null, `${capitalised(link.role)} · `), word]),
        h("svg.tip", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: "M4 4l13 6-13 6z" })));
    });
    const peer = links.find(({ peer }) => peer)?.peer ?? links[0].name;
    return h("li.peer", { key: url },
      h("div.wires", null, wires),
      h("div.site", null, h("strong", null, peer), h("small.minor", null, url)));
  });
  return h("figure.map", { "aria-label": "The links to other brokers" },
    h("div.site.here", null, h("strong", null, name), h("small", null, "This broker")),
    h("ul", null, peers));
}

/**
 * @param {Link} link
 * @param {number} now The broker's clock.
 */
function details(link, now) {
  const [{ tone, word, fault }, { counts, last_error, demand }] = [healthOf(link), link];
  const ifAny = (/** @type {number} */ value) => value > 0 && count(value);
  return h("article.link", { key: `${link.role} ${link.name}` },
    h("header", null,
      h("h3", null, link.name),
      badge(tone, word),
      muted(`${link.role} ${link.role === "upstream" ? "from" : "to"} ${link.url}`)),
    fault && h("p.error", null, sentence(fault)),
    facts([
      ["Moved", counted(counts.moved, "message")],
      ["Replies", ifAny(counts.replies)],
      ["Filtered out", ifAny(counts.filtered)],
      ["Unwanted copies", ifAny(counts.skipped)],
      ["Dead letters", ifAny(counts.dead_lettered)],
      ["Stranded here", ifAny(link.stranded)],
      ["Batches in doubt", ifAny(link.batches_in_doubt)],
      ["Reconnections", ifAny(link.connections - 1)],
      ["Last fault", last_error?.cause !== fault && last_error && [
        sentence(last_error.cause),
        muted(` ${duration(now - last_error.at_ms)} ago`),
      ]],
      ["Demand", demand.length > 0 && h("details", null,
        h("summary", null, counted(demand.length, "consumer")),
        h("ul", null, demand.toSorted((one, other) => +!one.error - +!other.error).slice(0, SHOWN_DEMAND).map(wish)),
        demand.length > SHOWN_DEMAND && muted(`and ${count(demand.length - SHOWN_DEMAND)} more`))],
    ]));
}

/** @param {Demand} demand */
function wish({ destination, selector, subscription, open, error }) {
  return h("li", null,
    destinationLink(destination),
    selector && [" where ", code(selector)],
    subscription && ` for ${subscription}`,
    !open && [" ", badge("plain", "Not open")],
    error && h("p.error", null, sentence(error)));
}

/** @param {Federation} federation */
function federationActions({ name, state }) {
  const path = `/federations/${encodeURIComponent(name)}`;
  const start = () => attempt(() => call("POST", `${path}/start`).then(() => `Started ${name}.`));
  const stop = () => ask({
    title: `Stop ${name}?`,
    body: h("p", null,
      "Its links settle their batches and close. Its subscriptions on other brokers go on collecting."),
    verb: "Stop",
    isDestructive: true,
    act: () => call("POST", `${path}/stop`).then(() => `Stopped ${name}.`),
  });
  const undeploy = () => ask({
    title: `Undeploy ${name}?`,
    body: h("p", null,
      "Its links end, and release their subscriptions on other brokers with what those have collected. ",
      "If the config file has it, the next reload or restart brings it back."),
    verb: "Undeploy",
    isDestructive: true,
    act: () => call("DELETE", path).then(() => `Undeployed ${name}.`),
  });
  return [state === "started" ? button("Stop", stop) : button("Start", start), button("Undeploy", undeploy, "danger")];
}

function askToDeploy() {
  const props = { name: "toml", rows: 12, required: true, spellcheck: "false", placeholder: EXAMPLE };
  ask({
    title: "Deploy a federation",
    body: field("As in the config file", h("textarea.mono", props),
      "It replaces the one of its name, and lasts until the next reload, restart or take-over."),
    verb: "Deploy",
    act: ({ entry }) => call("POST", "/federations", { toml: entry("toml") }).then(({ name }) => `Deployed ${name}.`),
  });
}
