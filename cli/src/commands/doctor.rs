//! `ondine doctor`

use ondine_codec::vulkan::{Adapter, Device, Instance};
use ondine_codec::{Backend, BackendChoice, Gpu};
use serde::Serialize;

use crate::common::Common;
use crate::terminal::{print_json, printable};

/// Say what this machine can do, what it lacks, and how to get that
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine doctor
  ondine doctor --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct DeviceReport {
    name: String,
    driver: String,
    kind: String,
    software: bool,
    subgroup_size: u32,
    subgroup_sizes: (u32, u32),
    /// Whether it opened and passed the known-answer check for decoding.
    usable: bool,
    /// Whether it passed that for encoding too.
    encodes: bool,
    /// What the encoder's queue was granted, if it is usable.
    queue_priority: Option<String>,
    /// Why it is not usable or does not encode, with the cure.
    problem: Option<String>,
}

/// Something beside the codec that a command needs.
#[derive(Serialize)]
struct Finding {
    topic: String,
    ready: bool,
    /// False if only asking the user would tell, or the system would not say.
    tried: bool,
    /// What was found, or what is missing with the cure.
    detail: String,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    /// What `--backend auto` takes.
    backend: String,
    devices: Vec<DeviceReport>,
    findings: Vec<Finding>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let (devices, mut findings) = match Instance::new().and_then(|instance| instance.adapters()) {
        Ok(adapters) => (adapters.into_iter().map(examine).collect(), Vec::new()),
        Err(error) => (
            Vec::new(),
            vec![Finding {
                topic: "Vulkan".into(),
                ready: false,
                tried: true,
                detail: error.to_string(),
            }],
        ),
    };
    if !devices.is_empty() && devices.iter().all(|device: &DeviceReport| device.software) {
        let detail = "there is only a software driver, so the CPU codes; if this machine has a GPU, install its Vulkan driver";
        findings.push(Finding {
            topic: "GPU".into(),
            ready: false,
            tried: true,
            detail: detail.into(),
        });
    }
    let backend = Backend::open(BackendChoice::Auto, None, common.threads)?.to_string();
    #[cfg(feature = "streaming")]
    findings.extend(examine_host(common)?);
    #[cfg(all(feature = "streaming", windows))]
    findings.push(examine_firewall()?);
    let report = Report { version: env!("CARGO_PKG_VERSION"), backend, devices, findings };
    if args.json { print_json(&report) } else { print(&report) }
}

#[cfg(feature = "streaming")]
fn examine_host(common: &Common) -> anyhow::Result<impl Iterator<Item = Finding>> {
    ondine_host::drop_privileges()?;
    let capabilities = ondine_host::capabilities(&common.config_dir()?);
    Ok(capabilities.into_iter().map(|capability| Finding {
        topic: format!("host {}", capability.topic),
        ready: capability.provider.is_ok(),
        tried: !matches!(capability.provider, Err(ondine_host::Error::NotAsked)),
        detail: capability.provider.unwrap_or_else(crate::cures::explain),
    }))
}

#[cfg(all(feature = "streaming", windows))]
fn examine_firewall() -> anyhow::Result<Finding> {
    use crate::platform::firewall;

    let (program, port) = (std::env::current_exe()?, ondine_transport::DEFAULT_PORT);
    let (allowed, cure) = (firewall::allows(&program, port), firewall::cure(&program));
    let detail = match allowed {
        Ok(true) => format!("Windows Firewall lets players in on UDP port {port}"),
        Ok(false) => format!("Windows Firewall has no rule that opens UDP port {port}; {cure}"),
        Err(_) => format!(
            "Windows Firewall did not say whether UDP port {port} is open; if players get no answer, {cure}"
        ),
    };
    let (ready, tried) = (allowed == Ok(true), allowed.is_ok());
    Ok(Finding { topic: "host firewall".into(), ready, tried, detail })
}

fn examine(adapter: Adapter) -> DeviceReport {
    let opened = Device::open(adapter.clone()).map_err(Into::into).and_then(Gpu::new);
    let encoding = opened.as_ref().ok().map(Gpu::check_encoding);
    let words = |debug: String| debug.to_lowercase().replace('_', " ");
    DeviceReport {
        software: adapter.is_software(),
        kind: words(format!("{:?}", adapter.kind)),
        subgroup_size: adapter.subgroup_size,
        subgroup_sizes: adapter.subgroup_sizes,
        usable: opened.is_ok(),
        encodes: matches!(encoding, Some(Ok(()))),
        queue_priority: opened
            .as_ref()
            .ok()
            .map(|gpu| words(format!("{:?}", gpu.device().priority()))),
        problem: opened.err().or(encoding.and_then(Result::err)).map(|error| error.to_string()),
        name: adapter.name,
        driver: adapter.driver,
    }
}

fn print(report: &Report) -> anyhow::Result<()> {
    outln!("Ondine {}", report.version)?;
    outln!("Back end: {}", printable(&report.backend))?;
    for (index, device) in report.devices.iter().enumerate() {
        let DeviceReport { kind, subgroup_size, subgroup_sizes: (least, most), .. } = device;
        outln!(
            "Device {index}: {} ({kind}), {}",
            printable(&device.name),
            printable(&device.driver)
        )?;
        outln!("  subgroups of {subgroup_size} (from {least} to {most})")?;
        if let Some(priority) = &device.queue_priority {
            let part = if device.encodes { "" } else { " for decoding only" };
            outln!("  passes the known-answer check{part}; {priority} queue priority")?;
        }
        if let Some(problem) = &device.problem {
            let verdict = if device.usable { "does not encode" } else { "unusable" };
            outln!("  {verdict}: {}", printable(problem))?;
        }
    }
    for Finding { topic, ready, tried, detail } in &report.findings {
        let verdict = match (ready, tried) {
            (true, _) => "ready",
            (false, true) => "missing",
            (false, false) => "not tried",
        };
        outln!("{topic}: {verdict}; {}", printable(detail))?;
    }
    Ok(())
}
