import { h } from "./dom.js";

const PATHS = {
  overview: "M2 10h3.5L8 4l4 12 2.5-6H18",
  queue: "M3 5h14M3 10h14M3 15h9",
  letter: "M3 5h14v10H3zM3 5.5l7 5.5 7-5.5",
  topic: "M3 10h14M7 10c4 0 3-6 10-6M7 10c4 0 3 6 10 6",
  bookmark: "M5 3h10v14l-5-4-5 4z",
  clock: "M10 3a7 7 0 100 14 7 7 0 000-14zM10 6v4l3 2",
  plug: "M7 3v4M13 3v4M5 7h10v2a5 5 0 01-10 0zM10 14v3",
  inbox: "M3 12v4h14v-4M10 3v9M6.5 8.5L10 12l3.5-3.5",
  link: "M2 13h4v4H2zM14 13h4v4h-4zM8 3h4v4H8zM4 13v-3h12v3M10 7v3",
  branch: "M6 3v14M6 13c0-4 8-2 8-7V3",
  disk: "M4 5c0-3 12-3 12 0s-12 3-12 0v10c0 3 12 3 12 0V5M4 10c0 3 12 3 12 0",
  alert: "M10 3l8 14H2zM10 8.5v3.5M10 14.4v.1",
  check: "M10 3a7 7 0 100 14 7 7 0 000-14zM7 10l2 2.2L13 8",
  search: "M9 3.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM13 13l4 4",
  theme: "M10 3a7 7 0 100 14 7 7 0 000-14zM10 3v14M10 7h6M10 10h7M10 13h6",
  close: "M5 5l10 10M15 5L5 15",
  next: "M8 5l5 5-5 5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
