//! Draws each benchmark as a row of dots on a logarithmic axis of time.

use std::fmt::{self, Write};

use super::results::Results;
use super::units::time;

const WIDTH: f64 = 820.0;
const LEFT: f64 = 210.0;
const RIGHT: f64 = 40.0;
const TOP: f64 = 64.0;
const ROW: f64 = 22.0;
/// Kind, colour and radius. The colours stay apart for colour-blind readers, and each dot is
/// smaller than the one before it, so that equal times do not hide each other.
const SERIES: [(&str, &str, f64); 3] =
    [("cuda", "#009e73", 7.5), ("driver", "#e69f00", 6.0), ("runtime", "#0072b2", 4.0)];

pub(super) fn render(results: &Results) -> String {
    let mut svg = String::new();
    draw(&mut svg, results).expect("a string takes any text");
    svg
}

fn draw(svg: &mut String, results: &Results) -> fmt::Result {
    let decades = || results.entries.iter().map(|entry| entry.nanoseconds.log10());
    let first = decades().fold(f64::MAX, f64::min).floor();
    let last = decades().fold(f64::MIN, f64::max).floor() + 1.0;
    let x = |nanoseconds: f64| {
        LEFT + (nanoseconds.log10() - first) / (last - first) * (WIDTH - LEFT - RIGHT)
    };
    let bottom = TOP + ROW * results.runtime_entries().count() as f64;
    let height = bottom + 50.0;

    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}""#)?;
    writeln!(svg, r#"  width="{WIDTH}" font-family="sans-serif" font-size="13">"#)?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let through = if results.backend == "cuda" { "ze-cuda" } else { &results.backend };
    text(svg, (LEFT, 22.0), "start", &format!("{}, through {through}", results.device))?;
    text(svg, (LEFT, bottom + 40.0), "start", "Time of one operation (further left is faster)")?;
    for decade in first as i32..=last as i32 {
        let nanoseconds = 10_f64.powi(decade);
        line(svg, (x(nanoseconds), TOP), (x(nanoseconds), bottom))?;
        text(
            svg,
            (x(nanoseconds), bottom + 18.0),
            "middle",
            &time(nanoseconds).replace(".00", "").replace(".0", ""),
        )?;
    }

    let measured = |kind| results.runtime_entries().any(|it| results.reference(it, kind).is_some());
    for (place, &(kind, colour, radius)) in
        SERIES.iter().rev().filter(|it| measured(it.0)).enumerate()
    {
        let left = LEFT + 100.0 * place as f64;
        dot(svg, (left + 6.0, 44.0), colour, radius)?;
        text(svg, (left + 20.0, 48.0), "start", kind)?;
    }

    for (row, runtime) in results.runtime_entries().enumerate() {
        let y = TOP + ROW * (row as f64 + 0.5);
        text(svg, (LEFT - 12.0, y + 4.0), "end", &runtime.title())?;
        line(svg, (LEFT, y), (WIDTH - RIGHT, y))?;
        for (kind, colour, radius) in SERIES {
            if let Some(entry) = results.reference(runtime, kind) {
                dot(svg, (x(entry.nanoseconds), y), colour, radius)?;
            }
        }
    }
    writeln!(svg, "</svg>")
}

type Point = (f64, f64);

fn text(svg: &mut String, (x, y): Point, anchor: &str, text: &str) -> fmt::Result {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // XML cannot hold most of these, not even escaped.
    let text = text.replace(char::is_control, " ");
    writeln!(svg, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
}

fn line(svg: &mut String, (x1, y1): Point, (x2, y2): Point) -> fmt::Result {
    writeln!(svg, r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="gainsboro"/>"#)
}

fn dot(svg: &mut String, (x, y): Point, colour: &str, radius: f64) -> fmt::Result {
    writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{colour}"/>"#)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::results::tests::sample;

    #[test]
    fn every_entry_and_kind_has_a_dot_and_names_are_escaped() {
        let svg = render(&Results { device: "A<B&C]]>\x01".to_owned(), ..sample() });
        assert_eq!(svg.matches("<circle").count(), sample().entries.len() + SERIES.len());
        assert!(svg.contains(">A&lt;B&amp;C]]&gt; , through ze-cuda<"), "{svg}");
    }
}
