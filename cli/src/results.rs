//! The options of the commands that measure something.

use std::path::{Path, PathBuf};

use ondine_bench::plot::{self, Chart};
use ondine_media::OutputFile;

/// The forms that the results take beside a table.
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

/// The file for a plot, if one was asked for.
pub struct Plot(Option<OutputFile>);

impl Forms {
    /// Claims the plot's file, so that a refusal comes before the measuring.
    pub fn start_plot(&self, inputs: &[&Path]) -> anyhow::Result<Plot> {
        let Some(path) = &self.plot else { return Ok(Plot(None)) };
        // This also protects the images of a folder or a pattern that is being read.
        let is_svg = path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("svg"));
        anyhow::ensure!(is_svg, "a plot is SVG, so end the name {} with .svg", path.display());
        Ok(Plot(Some(OutputFile::create(path, self.force, inputs)?)))
    }
}

impl Plot {
    pub fn draw(self, charts: impl FnOnce() -> Vec<Chart>) -> ondine_media::Result<()> {
        self.0.map_or(Ok(()), |file| file.write_whole(plot::svg(&charts()).as_bytes()))
    }
}
