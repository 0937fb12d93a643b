// A line chart of the last minutes. Under the pointer, its legend shows the values of that moment.

import { h } from "./dom.js";
import { duration, short, timeOfDay } from "./format.js";
import { repaint } from "./screen.js";

/**
 * @import { Point } from "../api/history.js"
 * @typedef {{ field: "depth" | "in" | "out", label: string }} Series
 */

const [WIDTH, HEIGHT] = [600, 100];
const SPANS_MS = [30_000, 60_000, 120_000, 300_000, 600_000];

export class Chart {
  /** How far from the left the pointer is, as a fraction. @type {number | null} */
  #pointer = null;

  /**
   * @param {string} title
   * @param {Series[]} series
   * @param {(value: number) => string} format
   */
  constructor(title, series, format) {
    this.title = title;
    this.series = series;
    this.format = format;
  }

  /** @param {Point[][]} runs No line joins one to the next. */
  view(runs) {
    const points = runs.flat();
    const end = points.at(-1)?.at ?? 0;
    const span = SPANS_MS.find((span) => span >= end - (points[0]?.at ?? 0)) ?? Math.max(...SPANS_MS);
    const top = roundUp(Math.max(...points.flatMap((point) => this.series.map(({ field }) => point[field]))));
    const x = (/** @type {Point} */ point) => WIDTH * (1 - (end - point.at) / span);
    const aim = (this.#pointer ?? 1) * WIDTH;
    const read = points.toSorted((one, other) => Math.abs(x(one) - aim) - Math.abs(x(other) - aim)).at(0);
    const pointed = this.#pointer !== null && read;

    const lines = this.series.map(({ field }) => {
      const place = (/** @type {Point} */ point) => `${x(point)} ${HEIGHT * (1 - point[field] / top)}`;
      const shapes = runs.map((run) => ({
        line: run.map(place).join("L"),
        floor: `V${HEIGHT}H${x(run[0])}Z`,
      }));
      return h("g", { class: `series-${field}` },
        h("path.area", { d: shapes.map(({ line, floor }) => `M${line}${floor}`).join("") }),
        h("path.line", { d: shapes.map(({ line }) => `M${line}h0`).join("") }),
        read && h("path.line.dot", { d: `M${place(read)}h0` }));
    });
    const legend = this.series.map(({ field, label }) =>
      h("span", { class: `series-${field}` }, h("strong", null, read ? this.format(read[field]) : "–"), " ", label));
    const plot = {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      onpointermove: (/** @type {PointerEvent & { currentTarget: Element }} */ event) => {
        const { left, width } = event.currentTarget.getBoundingClientRect();
        this.#point((event.clientX - left) / width);
      },
      onpointerleave: () => this.#point(null),
    };
    return h("figure.card.chart", null,
      h("figcaption", null, h("h2", null, this.title), h("div.legend", null, legend)),
      h("div.plot", { "aria-hidden": "true" },
        h("div.scale", null, [top, top / 2, 0].map((value) => h("span", null, short(value)))),
        h("svg", plot,
          h("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join("") }),
          lines,
          pointed && h("path.cursor", { d: `M${x(pointed)} 0V${HEIGHT}` })),
        h("div.times", null,
          h("span", null, `${duration(span)} ago`),
          h("span", null, pointed ? timeOfDay(pointed.at) : "now"))));
  }

  /** @param {number | null} fraction */
  #point(fraction) {
    this.#pointer = fraction;
    repaint();
  }
}

/**
 * The next figure above, whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const least = Math.max(2, value * 1.05);
  const power = 10 ** Math.floor(Math.log10(least));
  const steps = power > 1 ? [1.2, 1.6, 2, 3, 4, 5, 6, 8] : [2, 4, 6, 8];
  return power * (steps.find((step) => step * power >= least) ?? 10);
}
