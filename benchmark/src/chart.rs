//! Draws the persistent workloads as bars, in SVG.

use crate::contender::Product;
use crate::race::{Heat, Lane, Results};
use crate::samples::Figure;

const WIDTH: usize = 720;
const ROW: usize = 22;
const MARGIN: usize = 16;
/// Where the bars start, and how long the longest of a workload is.
const BARS: (f64, f64) = (190.0, 440.0);

pub(crate) fn draw(results: &Results) -> String {
    let mut rows =
        vec![r#"<text font-size="15" font-weight="600">Persistent 1 KiB messages received a second</text>"#.into()];
    for heat in results.heats.iter().filter(|heat| heat.workload.is_portable()) {
        rows.extend([String::new(), format!(r#"<text font-weight="600">{}</text>"#, heat.workload.name)]);
        rows.extend(heat.lanes.iter().map(|lane| bar(heat, lane)));
    }
    rows.extend([
        String::new(),
        r##"<text fill="#57606a">Bars are medians, and lines the range of the rounds.</text>"##.into(),
    ]);

    let height = rows.len() * ROW + 2 * MARGIN;
    let placed = rows.iter().zip(1..).filter(|(row, _)| !row.is_empty());
    let body = String::from_iter(placed.map(|(row, number)| {
        format!("<g transform=\"translate({MARGIN} {})\">{row}</g>\n", number * ROW + MARGIN / 2)
    }));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"13\" fill=\"#1f2328\">\n<rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

fn bar(heat: &Heat, Lane { product, per_second, .. }: &Lane) -> String {
    let (start, longest) = BARS;
    let scale = longest / heat.lanes.iter().map(|lane| lane.per_second.range().1).fold(1.0, f64::max);
    let (median, (least, most)) = (per_second.median(), per_second.range());
    let (length, from, to) = (median * scale, start + least * scale, start + most * scale);
    let colour = if *product == Product::Towline { "#2f81f7" } else { "#afb8c1" };
    let note = if *product == Product::Nats { ", no sync" } else { "" };
    format!(
        "<text>{product}{note}</text><rect x=\"{start}\" y=\"-13\" width=\"{length:.0}\" height=\"16\" fill=\"{colour}\"/>\
         <path d=\"M{from:.0} -5H{to:.0}\" stroke=\"#1f2328\"/><text x=\"{:.0}\">{}</text>",
        to + 6.0,
        Figure(median)
    )
}
