//! The options of the commands that measure something.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ondine_bench::plot::{self, Chart};
use ondine_media::Outputs;

use crate::outputs::settle;

/// The other forms in which a command can give its results, besides a table.
#[derive(clap::Args)]
pub struct Forms {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Draw the results
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
    /// Replace the plot if it exists
    #[arg(short, long)]
    force: bool,
}

/// The plot to draw, if one was asked for.
pub struct Plot(Option<(PathBuf, Outputs)>);

impl Forms {
    /// Checks the plot's file, so that a refusal comes before the measuring.
    pub fn start_plot(&self, inputs: &[&Path]) -> anyhow::Result<Plot> {
        let Some(path) = &self.plot else { return Ok(Plot(None)) };
        let is_svg = path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("svg"));
        anyhow::ensure!(is_svg, "a plot is SVG, so end the name {} with .svg", path.display());
        let mut outputs = Outputs::new(inputs, self.force, Arc::default());
        if path != "-" {
            outputs.claim_standard_output()?;
        }
        outputs.check(path)?;
        Ok(Plot(Some((path.clone(), outputs))))
    }
}

impl Plot {
    /// Draws the plot, which replaces an older one only if `result` is success.
    pub fn draw_after(
        self,
        result: anyhow::Result<()>,
        charts: impl FnOnce() -> Vec<Chart>,
    ) -> anyhow::Result<()> {
        let Some((path, mut outputs)) = self.0 else { return result };
        let svg = plot::svg(&charts());
        let drawn =
            outputs.create(&path).and_then(|file| outputs.write_whole(file, svg.as_bytes()));
        settle(outputs, result.and(drawn.map_err(Into::into)))
    }
}
