//! The compositor's monitors, and which of them a stream of the portal shows.

use ashpd::desktop::screencast::Stream;
use smithay_client_toolkit::delegate_output;
use smithay_client_toolkit::output::{OutputHandler, OutputInfo, OutputState};
use smithay_client_toolkit::reexports::client::globals::{GlobalListContents, registry_queue_init};
use smithay_client_toolkit::reexports::client::protocol::wl_output::WlOutput;
use smithay_client_toolkit::reexports::client::protocol::wl_registry::{self, WlRegistry};
use smithay_client_toolkit::reexports::client::{Connection, Dispatch, EventQueue, QueueHandle};

use super::placement::Area;

#[derive(Clone, Debug, PartialEq)]
pub struct Monitor {
    /// The name of its connector.
    pub name: String,
    /// Its place on the desktop, after turning and scaling.
    pub area: Area,
    /// The width and height of its panel in pixels, before turning.
    pub mode: (i32, i32),
}

impl Monitor {
    /// How many pixels it has for each unit of the desktop.
    pub fn scale(&self) -> f64 {
        f64::from(self.mode.0.max(self.mode.1)) / f64::from(self.area.width.max(self.area.height))
    }

    fn from_output(output: OutputInfo) -> Option<Self> {
        Some(Self {
            area: Area::new(output.logical_position?, output.logical_size?),
            mode: output.modes.iter().find(|mode| mode.current)?.dimensions,
            name: output.name?,
        })
    }
}

/// What the portal says of a stream.
#[derive(Clone, Debug)]
pub struct StreamPlace {
    pub area: Area,
    /// The monitor's name, from those portals that give it.
    pub name: Option<String>,
}

impl From<&Stream> for StreamPlace {
    fn from(stream: &Stream) -> Self {
        let area =
            Area::new(stream.position().unwrap_or_default(), stream.size().unwrap_or_default());
        Self { area, name: stream.mapping_id().map(Into::into) }
    }
}

impl StreamPlace {
    /// The monitor that the stream shows. Older releases of wlroots' portal give only the size of the
    /// panel, so among monitors of one size, that with the name `preferred` is taken.
    pub fn monitor<'a>(&self, monitors: &'a [Monitor], preferred: &str) -> Option<&'a Monitor> {
        let Area { x, y, width, height } = self.area;
        let is_named = |monitor: &Monitor| self.name.as_ref() == Some(&monitor.name);
        let fits = |Monitor { area, mode, .. }: &Monitor| {
            [(area.width, area.height), *mode, (mode.1, mode.0)].contains(&(width, height))
        };
        monitors.iter().filter(|monitor| is_named(monitor) || fits(monitor)).max_by_key(|monitor| {
            let is_placed = (monitor.area.x, monitor.area.y) == (x, y);
            (is_named(monitor), monitor.name == preferred, is_placed)
        })
    }
}

/// The monitors that are on, or nothing if the compositor does not tell.
pub fn list() -> Option<Vec<Monitor>> {
    let Outputs(outputs) = MonitorWatch::new()?.outputs;
    outputs.outputs().map(|output| Monitor::from_output(outputs.info(&output)?)).collect()
}

/// A connection to the compositor that hears of nothing but monitors.
pub struct MonitorWatch {
    queue: EventQueue<Outputs>,
    outputs: Outputs,
}

impl MonitorWatch {
    pub fn new() -> Option<Self> {
        let connection = Connection::connect_to_env().ok()?;
        let (globals, mut queue) = registry_queue_init(&connection).ok()?;
        let mut outputs = Outputs(OutputState::new(&globals, &queue.handle()));
        queue.roundtrip(&mut outputs).ok()?;
        Some(Self { queue, outputs })
    }

    /// Whether a monitor has come, gone or changed since the last call, or the compositor has gone.
    pub fn has_changed(&mut self) -> bool {
        !matches!(self.queue.roundtrip(&mut self.outputs), Ok(0))
    }
}

/// The list is read once, so the events that would keep it up to date are ignored.
struct Outputs(OutputState);

impl OutputHandler for Outputs {
    fn output_state(&mut self) -> &mut OutputState {
        &mut self.0
    }

    fn new_output(&mut self, _: &Connection, _: &QueueHandle<Self>, _: WlOutput) {}

    fn update_output(&mut self, _: &Connection, _: &QueueHandle<Self>, _: WlOutput) {}

    fn output_destroyed(&mut self, _: &Connection, _: &QueueHandle<Self>, _: WlOutput) {}
}

impl Dispatch<WlRegistry, GlobalListContents> for Outputs {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

delegate_output!(Outputs);

#[test]
fn a_stream_is_matched_to_its_monitor_however_the_portal_describes_it() {
    let monitor = |name: &str, position, size, mode| Monitor {
        name: name.into(),
        area: Area::new(position, size),
        mode,
    };
    let monitors = [
        monitor("DP-1", (0, 0), (1920, 1080), (1920, 1080)),
        monitor("DP-2", (1920, 0), (1920, 1080), (1920, 1080)),
        monitor("turned", (3840, 0), (720, 1280), (2560, 1440)),
    ];
    let found = |position, size, name: Option<&str>, preferred| {
        let place = StreamPlace { area: Area::new(position, size), name: name.map(Into::into) };
        place.monitor(&monitors, preferred).map(|monitor| monitor.name.as_str())
    };
    assert_eq!(found((1920, 0), (1920, 1080), None, ""), Some("DP-2"));
    assert_eq!(found((0, 0), (1920, 1080), None, "DP-2"), Some("DP-2"));
    assert_eq!(found((0, 0), (1, 1), Some("DP-2"), "DP-1"), Some("DP-2"));
    assert_eq!(found((0, 0), (2560, 1440), None, "DP-1"), Some("turned"));
    assert_eq!(found((0, 0), (5000, 1280), None, ""), None);
    assert_eq!(monitors[2].scale(), 2.0);
}
