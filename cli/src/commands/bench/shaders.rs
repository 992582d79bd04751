//! `ondine bench shaders`

use std::collections::BTreeMap;

use ondine_codec::Gpu;
use ondine_codec::vulkan::{Device, Instance};

use crate::common::Common;
use crate::terminal::{print_json, printable};

/// The table shows the statistics with one of these in their name. Each driver has names of its own.
const HEADLINES: [&str; 8] =
    ["gprs", "register", "spill", "lds", "shared", "local memory", "instruction", "per simd"];

/// Registers, spills, shared memory and instructions of each pipeline, as the driver compiles it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine bench shaders
  RADV_FORCE_FAMILY=vangogh ondine bench shaders --device null    (a Steam Deck's, on any machine with Mesa)")]
pub struct Args {
    /// Print JSON, with every statistic
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let mut adapter = Instance::new()?.choose(common.device.as_deref())?;
    adapter.pipeline_cache = common.backend_options().pipeline_cache;
    let device = Device::open(adapter)?;
    let name = format!("{}, {}", device.adapter().name, device.adapter().driver);
    anyhow::ensure!(
        device.has_statistics(),
        "{name} does not report on its pipelines; choose a GPU with --device, or see the example in --help"
    );
    let pipelines = Gpu::shader_statistics(device)?;
    if args.json {
        let by_name = pipelines.iter().map(|(pipeline, statistics)| {
            (
                pipeline,
                statistics
                    .iter()
                    .map(|figure| (&figure.name, figure.value))
                    .collect::<BTreeMap<_, _>>(),
            )
        });
        return print_json(
            &serde_json::json!({"device": name, "pipelines": by_name.collect::<BTreeMap<_, _>>()}),
        );
    }

    outln!("{}", printable(&name))?;
    for (index, (pipeline, statistics)) in pipelines.iter().enumerate() {
        let shown = statistics.iter().filter(|figure| {
            let name = figure.name.to_lowercase();
            HEADLINES.iter().any(|word| name.contains(word)) && !name.starts_with("pre-")
        });
        if index == 0 {
            let heading: String =
                shown.clone().map(|figure| format!("  {}", printable(&figure.name))).collect();
            outln!("{:20}{heading}", "")?;
        }
        let row: String =
            shown.map(|figure| format!("  {:>1$}", figure.value, figure.name.len())).collect();
        outln!("{pipeline:20}{row}")?;
    }
    Ok(())
}
