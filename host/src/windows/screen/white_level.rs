//! How brightly an HDR monitor shows the white of SDR programs. The user sets that with a slider.

use std::time::{Duration, Instant};

use windows::Win32::Devices::Display::{
    DISPLAYCONFIG_DEVICE_INFO_GET_SDR_WHITE_LEVEL, DISPLAYCONFIG_DEVICE_INFO_GET_SOURCE_NAME,
    DISPLAYCONFIG_DEVICE_INFO_HEADER, DISPLAYCONFIG_PATH_INFO, DISPLAYCONFIG_SDR_WHITE_LEVEL,
    DISPLAYCONFIG_SOURCE_DEVICE_NAME, DisplayConfigGetDeviceInfo, GetDisplayConfigBufferSizes,
    QDC_ONLY_ACTIVE_PATHS, QueryDisplayConfig,
};

use super::{Monitor, text};

/// The level is given in thousandths of scRGB's 1, which is 80 cd/m².
const UNIT: f32 = 1000.0;
/// Taken until Windows has answered. It is 200 cd/m², near the middle of the slider.
const USUAL_LEVEL: f32 = 2.5;
/// Nothing tells a duplication that the slider has moved, so the level is read again after this long.
const MAX_AGE: Duration = Duration::from_millis(500);

pub struct WhiteLevel {
    path: Option<DisplayPath>,
    level: f32,
    expires: Instant,
}

impl WhiteLevel {
    pub fn new(monitor: &Monitor) -> Self {
        Self { path: DisplayPath::find(monitor), level: USUAL_LEVEL, expires: Instant::now() }
    }

    /// The scRGB value of that white.
    pub fn get(&mut self) -> f32 {
        if Instant::now() >= self.expires {
            self.level = self.path.as_ref().and_then(DisplayPath::sdr_white).unwrap_or(self.level);
            self.expires = Instant::now() + MAX_AGE;
        }
        self.level
    }
}

/// The way from a desktop's picture to the monitor that shows it.
struct DisplayPath(DISPLAYCONFIG_PATH_INFO);

impl DisplayPath {
    fn find(monitor: &Monitor) -> Option<Self> {
        let (flags, mut path_count, mut mode_count) = (QDC_ONLY_ACTIVE_PATHS, 0, 0);
        // SAFETY: it writes the two counts.
        unsafe { GetDisplayConfigBufferSizes(flags, &mut path_count, &mut mode_count) }
            .ok()
            .ok()?;
        let mut paths = vec![Default::default(); path_count as usize];
        let mut modes = vec![Default::default(); mode_count as usize];
        let (path_list, mode_list) = (paths.as_mut_ptr(), modes.as_mut_ptr());
        // SAFETY: each list has room for its count.
        let result = unsafe {
            QueryDisplayConfig(flags, &mut path_count, path_list, &mut mode_count, mode_list, None)
        };
        result.ok().ok()?;
        let mut paths = paths.into_iter().take(path_count as usize).map(Self);
        paths.find(|path| monitor.is_named(&path.source_name()))
    }

    fn source_name(&self) -> String {
        let header = DISPLAYCONFIG_DEVICE_INFO_HEADER {
            r#type: DISPLAYCONFIG_DEVICE_INFO_GET_SOURCE_NAME,
            size: size_of::<DISPLAYCONFIG_SOURCE_DEVICE_NAME>() as u32,
            adapterId: self.0.sourceInfo.adapterId,
            id: self.0.sourceInfo.id,
        };
        let mut request = DISPLAYCONFIG_SOURCE_DEVICE_NAME { header, ..Default::default() };
        // SAFETY: the header gives the request's type and size. A failure leaves the name empty.
        unsafe { DisplayConfigGetDeviceInfo((&raw mut request).cast()) };
        text(&request.viewGdiDeviceName)
    }

    fn sdr_white(&self) -> Option<f32> {
        let header = DISPLAYCONFIG_DEVICE_INFO_HEADER {
            r#type: DISPLAYCONFIG_DEVICE_INFO_GET_SDR_WHITE_LEVEL,
            size: size_of::<DISPLAYCONFIG_SDR_WHITE_LEVEL>() as u32,
            adapterId: self.0.targetInfo.adapterId,
            id: self.0.targetInfo.id,
        };
        let mut request = DISPLAYCONFIG_SDR_WHITE_LEVEL { header, SDRWhiteLevel: 0 };
        // SAFETY: the header gives the request's type and size. A failure leaves the level at zero.
        unsafe { DisplayConfigGetDeviceInfo((&raw mut request).cast()) };
        (request.SDRWhiteLevel > 0).then(|| request.SDRWhiteLevel as f32 / UNIT)
    }
}
