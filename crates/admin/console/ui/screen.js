// Lets any part ask for a repaint or for fresh data, without knowing who does that.

export const screen = new EventTarget();

/** Shows what has changed in the page's own state. */
export const repaint = () => void screen.dispatchEvent(new Event("repaint"));

/** Asks the broker now, and not at the next poll. */
export const refresh = () => void screen.dispatchEvent(new Event("refresh"));

/**
 * Puts a filter or an order in the address, so that a reload, a bookmark and the back button keep it.
 * @param {URLSearchParams} query
 */
export function remember(query) {
  history.replaceState(null, "", (location.hash || "#/").split("?")[0] + (query.size ? `?${query}` : ""));
}
