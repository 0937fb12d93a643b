import { SCHEDULE } from "../api/places.js";
import { Messages } from "../parts/messages.js";
import { heading } from "../ui/widgets.js";

/**
 * @param {import("../api/types.js").Session} session
 * @returns {import("../parts/bulk.js").Deed[]}
 */
export const scheduleDeeds = ({ role }) => (role === "administrator" ? ["purge"] : []);

/**
 * @param {URLSearchParams} query
 * @returns {import("../routes.js").Page}
 */
export function scheduledPage(query) {
  const messages = new Messages(SCHEDULE, query);
  return {
    title: "Scheduled",
    async load({ session, signal, isAsked }) {
      if (isAsked) messages.read(signal);
      return () => [
        heading("Scheduled", { about: "Messages that wait for their time" }),
        messages.view(scheduleDeeds(session)),
      ];
    },
  };
}
