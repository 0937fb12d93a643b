// XA branches that are prepared and wait for their transaction manager.

import { call } from "../api/client.js";
import { Listing } from "../parts/listing.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { actions, figures } from "../ui/table.js";
import { button, code, heading } from "../ui/widgets.js";

/** @import { Branch } from "../api/types.js" */

/**
 * @param {URLSearchParams} query
 * @returns {import("../routes.js").Page}
 */
export function branchesPage(query) {
  const listing = new Listing("/branches", "branches in doubt", query);
  return {
    title: "Transactions",
    async load({ session, signal }) {
      /** @type {import("../api/types.js").Listed<Branch>} */
      const page = await listing.load(signal);
      return () => [
        heading("Transactions", { about: "XA branches that are prepared, and wait for their transaction manager" }),
        listing.view(page, [
          { label: "Client and branch", class: "name", cell: (it) => [it.client_id, h("small", null, code(it.xid))] },
          figures("Sends", (it) => it.sends),
          figures("Consumes", (it) => it.acknowledgements, { class: "minor" }),
          session.role === "administrator" && actions((it) => [
            button("Commit", () => askToSettle(it, "commit")),
            button("Roll back", () => askToSettle(it, "rollback"), "danger"),
          ]),
        ], (it) => it.xid),
      ];
    },
  };
}

/**
 * @param {Branch} branch
 * @param {"commit" | "rollback"} outcome
 */
function askToSettle({ xid, sends, acknowledgements }, outcome) {
  const [sent, consumed] = [counted(sends, "message"), counted(acknowledgements, "message")];
  const [verb, done, effect] = outcome === "commit"
    ? ["Commit", "Committed", `This sends ${sent} and consumes ${consumed}.`]
    : ["Roll back", "Rolled back", `This discards ${sent} and returns ${consumed} for delivery.`];
  ask({
    title: `${verb} this branch?`,
    body: [
      h("p", null, code(xid)),
      h("p", null, effect),
      h("p", null, "Do it only if its transaction manager is gone for good. If that decided otherwise, ",
        "messages are lost or repeated."),
    ],
    verb,
    isDestructive: true,
    act: () => call("POST", `/branches/${encodeURIComponent(xid)}/${outcome}`).then(() => `${done} the branch.`),
  });
}
