//! From a place in the picture to a place on the desktop.

use crate::windows_screen::Area;

/// Where `SendInput` must put the pointer, in 65,536ths of `desktop`, for a place in 65,536ths of `monitor`.
/// The desktop is the rectangle around all monitors.
pub fn on_desktop([x, y]: [u16; 2], monitor: Area, desktop: Area) -> [i32; 2] {
    let along = |share: u16, offset: i32, monitor: u32, desktop: u32| {
        let pixel = i64::from(offset) + ((i64::from(share) * i64::from(monitor)) >> 16);
        // The middle of the pixel stays inside it when Windows scales it back and rounds down.
        (((2 * pixel + 1) << 15) / i64::from(desktop.max(1))) as i32
    };
    [
        along(x, monitor.left - desktop.left, monitor.width, desktop.width),
        along(y, monitor.top - desktop.top, monitor.height, desktop.height),
    ]
}

#[test]
fn every_pixel_of_every_monitor_is_reached() {
    // An upright monitor stands to the left of the primary one and above it, and a third to the right.
    let desktop = Area { left: -1080, top: -300, width: 1080 + 3840 + 1366, height: 2460 };
    for monitor in [
        Area { left: -1080, top: -300, width: 1080, height: 1920 },
        Area { left: 0, top: 0, width: 3840, height: 2160 },
        Area { left: 3840, top: 500, width: 1366, height: 768 },
    ] {
        let middle = |pixel: u32, side: u32| (((2 * pixel + 1) << 15) / side) as u16;
        let back = |share: i32, start: i32, side: u32| start + ((share * side as i32) >> 16);
        for step in 0..monitor.width.max(monitor.height) {
            let (column, row) = (step % monitor.width, step % monitor.height);
            let place = [middle(column, monitor.width), middle(row, monitor.height)];
            let [x, y] = on_desktop(place, monitor, desktop);
            assert_eq!(back(x, desktop.left, desktop.width), monitor.left + column as i32);
            assert_eq!(back(y, desktop.top, desktop.height), monitor.top + row as i32);
        }
    }
}
