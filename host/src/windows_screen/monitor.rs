//! Monitors, and which of them a name means.

use ondine_stream::Size;

use crate::Error;

/// What Windows puts before a display's name. It is awkward to type in any shell.
const DEVICE_PREFIX: &str = r"\\.\";

/// A rectangle of the virtual desktop, in physical pixels. The primary monitor's corner is at 0, 0,
/// so others may lie at negative places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Area {
    pub left: i32,
    pub top: i32,
    pub width: u32,
    pub height: u32,
}

impl Area {
    pub fn size(self) -> Size {
        Size { width: self.width, height: self.height }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monitor {
    /// Such as `DISPLAY1`.
    pub name: String,
    pub area: Area,
    pub is_primary: bool,
}

impl Monitor {
    pub fn new(device_name: &str, area: Area, is_primary: bool) -> Self {
        Self { name: device_name.trim_start_matches(DEVICE_PREFIX).to_owned(), area, is_primary }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.trim_start_matches(DEVICE_PREFIX))
    }

    /// The one with the name that is `wanted`, or else the primary one.
    pub fn choose(mut monitors: Vec<Self>, wanted: Option<&str>) -> Result<Self, Error> {
        monitors.retain(|it| it.area.width > 0 && it.area.height > 0);
        let chosen = match wanted {
            Some(name) => monitors.iter().find(|it| it.is_named(name)),
            None => monitors.iter().find(|it| it.is_primary).or(monitors.first()),
        };
        chosen.cloned().ok_or_else(|| match wanted {
            Some(name) => Error::NoMonitor {
                wanted: name.to_owned(),
                present: monitors.into_iter().map(|it| it.name).collect(),
            },
            None => Error::MonitorOff,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_monitor_is_chosen_by_any_spelling_of_its_name() {
        let area = Area { left: -800, top: 0, width: 800, height: 600 };
        let monitors = vec![
            Monitor::new(r"\\.\DISPLAY10", area, false),
            Monitor::new(r"\\.\DISPLAY1", area, false),
            Monitor::new(r"\\.\DISPLAY2", area, true),
        ];
        let choose = |wanted| Monitor::choose(monitors.clone(), wanted).map(|it| it.name);
        assert_eq!(choose(None).unwrap(), "DISPLAY2");
        for spelling in ["DISPLAY1", "display1", r"\\.\DISPLAY1"] {
            assert_eq!(choose(Some(spelling)).unwrap(), "DISPLAY1");
        }
        let Err(Error::NoMonitor { present, .. }) = choose(Some("HDMI-1")) else { panic!() };
        assert_eq!(present, ["DISPLAY10", "DISPLAY1", "DISPLAY2"]);
        assert!(matches!(Monitor::choose(Vec::new(), None), Err(Error::MonitorOff)));
    }
}
