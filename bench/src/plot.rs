//! Line charts as SVG.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;

const PANEL_SIZE: (u32, u32) = (800, 360);
/// Okabe and Ito's palette, which readers with any kind of colour blindness can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
/// Longer series are drawn without a dot on each point.
const MOST_DOTS: usize = 40;

/// One line of a chart.
#[derive(Clone, Debug, Default)]
pub struct Series {
    /// Its name in the legend.
    pub name: String,
    /// Its points, in drawing order. Those that are not finite are left out.
    pub points: Vec<(f64, f64)>,
}

/// A line chart whose axes fit its points.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// The heading.
    pub title: String,
    /// What runs across, with its unit.
    pub x_label: String,
    /// What runs up, with its unit.
    pub y_label: String,
    /// The lines.
    pub series: Vec<Series>,
}

/// Draws `charts`, one under another, as an SVG document. Any text is safe in a title or a name.
pub fn svg(charts: &[Chart]) -> String {
    let mut document = String::new();
    let rows = charts.len().max(1);
    let size = (PANEL_SIZE.0, PANEL_SIZE.1 * rows as u32);
    {
        let page = SVGBackend::with_string(&mut document, size).into_drawing_area();
        let drawn = page.fill(&WHITE).and_then(|()| {
            let panels = page.split_evenly((rows, 1));
            charts.iter().zip(&panels).try_for_each(|(chart, panel)| chart.draw(panel))?;
            page.present()
        });
        drawn.expect("drawing into a string cannot fail");
    }
    document
}

impl Chart {
    fn draw(
        &self,
        panel: &DrawingArea<SVGBackend<'_>, Shift>,
    ) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let points = || self.series.iter().flat_map(Series::finite_points);
        let mut chart = ChartBuilder::on(panel)
            .caption(legible(&self.title), ("sans-serif", 20))
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(span(points().map(|(x, _)| x)), span(points().map(|(_, y)| y)))?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(("sans-serif", 15))
            .x_desc(legible(&self.x_label))
            .y_desc(legible(&self.y_label))
            .draw()?;
        for (series, colour) in self.series.iter().zip(COLOURS.into_iter().cycle()) {
            let style = colour.filled().stroke_width(2);
            let dot = if series.points.len() <= MOST_DOTS { 3 } else { 0 };
            chart
                .draw_series(LineSeries::new(series.finite_points(), style).point_size(dot))?
                .label(legible(&series.name))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        if self.series.len() > 1 {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::LowerRight)
                .label_font(("sans-serif", 15))
                .background_style(WHITE.mix(0.85))
                .draw()?;
        }
        Ok(())
    }
}

impl Series {
    fn finite_points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite())
    }
}

/// An axis that holds every value with a little room, and is never empty.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (least, most) = ends.unwrap_or_default();
    let room = if most - least > 1e-6 { (most - least) * 0.04 } else { 1.0 };
    least - room..most + room
}

/// Replaces what XML cannot hold even when escaped. The back end escapes the rest.
fn legible(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_odd_points_are_left_out() {
        let series =
            |points: &[(f64, f64)]| Series { name: "<b>&\x1b".into(), points: points.into() };
        let document = svg(&[
            Chart {
                title: "</text><script>".into(),
                series: vec![series(&[(0.0, 1.0), (1.0, f64::INFINITY)]), series(&[])],
                ..Chart::default()
            },
            Chart::default(),
        ]);
        assert!(document.contains("&lt;script&gt;") && document.contains("&lt;b&gt;&amp;\u{fffd}"));
        assert!(!document.contains("<script") && document.trim_end().ends_with("</svg>"));
    }
}
