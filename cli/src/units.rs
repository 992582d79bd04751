//! Rates, sizes and times as people type them, each as a clap `value_parser`.

use std::time::Duration;

use ondine_media::Ratio;

/// A lower rate is surely a number that has lost its suffix.
const MIN_BITRATE: u64 = 1000;
/// Matroska's times are whole milliseconds, so it cannot hold a higher rate.
const MAX_FRAME_RATE: f64 = 1000.0;
/// This is over a century, and keeps sums of times and instants from overflowing.
const MAX_SECONDS: f64 = u32::MAX as f64;
/// Up to here an `f64` holds every whole number exactly.
const MAX_SCALED: f64 = 1e15;

/// Bits a second: `200M`, `200m`, `200Mbps`, `200 Mbit/s`, `0.2G` or `200000000`.
pub fn bitrate(text: &str) -> Result<u64, String> {
    let (number, unit) = split_number(text);
    if unit.ends_with("B/s") || unit.ends_with("Bps") || unit.ends_with('B') {
        return Err("a capital B means bytes; give bits a second, such as 200M".into());
    }
    let unit = unit.to_lowercase();
    let suffixes = ["bits/s", "bit/s", "bits", "bit", "bps", "b/s", "b"];
    let prefix = suffixes.iter().find_map(|suffix| unit.strip_suffix(suffix)).unwrap_or(&unit);
    match scaled(number, prefix) {
        Some(rate @ MIN_BITRATE..) => Ok(rate),
        Some(1..) => Err(format!("that is under a kilobit a second; did you mean {number}M?")),
        _ => Err("give bits a second, such as 200M, 200Mbps or 0.2G".into()),
    }
}

/// Bytes: `292000`, `292k`, `292kB`, `1.5M` or `256KiB`.
pub fn bytes(text: &str) -> Result<usize, String> {
    let (number, unit) = split_number(text);
    let size = scaled(number, unit.to_lowercase().trim_end_matches('b'));
    let size = size.filter(|&size| size > 0).and_then(|size| size.try_into().ok());
    size.ok_or_else(|| "give a number of bytes, such as 292000 or 292k".into())
}

/// A time: `90`, `1.5s`, `250ms`, `2m`, `1h`, `1:30` or `1:02:03.5`.
pub fn time(text: &str) -> Result<Duration, String> {
    let seconds = if text.contains(':') {
        clock_seconds(text.trim())
    } else {
        let (number, unit) = split_number(text);
        let unit_seconds = match unit.to_lowercase().as_str() {
            "ms" => Some(0.001),
            "" | "s" => Some(1.0),
            "m" | "min" => Some(60.0),
            "h" => Some(3600.0),
            _ => None,
        };
        number.parse::<f64>().ok().zip(unit_seconds).map(|(number, unit)| number * unit)
    };

    let seconds = seconds.filter(|&seconds| seconds < MAX_SECONDS);
    let time = seconds.map(Duration::from_secs_f64);
    time.ok_or_else(|| "give a time such as 90, 1.5s, 250ms or 1:02:03.5".into())
}

/// Frames a second: `60`, `59.94` (which means 60000/1001) or `30000/1001`.
pub fn frame_rate(text: &str) -> Result<Ratio, String> {
    let rate = match text.split_once(['/', ':']) {
        Some((above, below)) => above
            .trim()
            .parse()
            .ok()
            .zip(below.trim().parse().ok())
            .and_then(|(a, b)| Ratio::new(a, b)),
        None => match split_number(text) {
            (number, "" | "fps") => {
                scaled(number, "k").and_then(|thousandths| Ratio::new(thousandths as i64, 1000))
            }
            _ => None,
        },
    };

    let rate = rate.filter(|rate| rate.as_f64() <= MAX_FRAME_RATE).map(Ratio::snapped);
    rate.ok_or_else(|| "give up to 1000 frames a second, such as 60, 59.94 or 30000/1001".into())
}

/// Width and height: `1920x1080`.
pub fn picture_size(text: &str) -> Result<(u32, u32), String> {
    let sides = text.split_once(['x', 'X', '×']);
    let size =
        sides.and_then(|(width, height)| width.trim().parse().ok().zip(height.trim().parse().ok()));
    size.ok_or_else(|| "give a width and a height, such as 1920x1080".into())
}

/// `1 frame`, `2 frames`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn clock_seconds(text: &str) -> Option<f64> {
    let mut seconds = 0.0;
    for (index, field) in text.split(':').enumerate() {
        let (number, unit) = split_number(field);
        let value: f64 = number.parse().ok()?;
        if !unit.is_empty() || index > 2 || (index > 0 && value >= 60.0) {
            return None;
        }
        seconds = seconds * 60.0 + value;
    }
    Some(seconds)
}

fn split_number(text: &str) -> (&str, &str) {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    (&text[..end], text[end..].trim_start())
}

fn scaled(number: &str, prefix: &str) -> Option<u64> {
    let scale = match prefix {
        "" => 1.0,
        "k" => 1e3,
        "m" => 1e6,
        "g" => 1e9,
        "ki" => 1024.0,
        "mi" => 1024.0 * 1024.0,
        _ => return None,
    };
    let value = (number.parse::<f64>().ok()? * scale).round();
    (value <= MAX_SCALED).then_some(value as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_read_as_people_type_them() {
        for text in ["200M", "200m", "200Mbps", "0.2G", "200 Mbit/s", "200000k", " 200000000 "] {
            assert_eq!(bitrate(text), Ok(200_000_000), "{text}");
        }
        for text in ["", "fast", "0", "-5M", "200", "25MB/s", "1,5M", "nan", "1e400", "200MM"] {
            assert!(bitrate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_read_as_people_type_them() {
        for text in ["256000", "256k", "256 kB", "0.256M", "250KiB"] {
            assert_eq!(bytes(text), Ok(256_000), "{text}");
        }
        assert!(bytes("0").is_err() && bytes("big").is_err());
    }

    #[test]
    fn frame_rates_read_as_people_type_them() {
        for text in ["59.94", "60000/1001", "60000:1001", "59.94fps"] {
            assert_eq!(frame_rate(text).ok(), Ratio::new(60000, 1001), "{text}");
        }
        assert_eq!(frame_rate("12.5").ok(), Ratio::new(25, 2));
        assert!(["0", "1/0", "-1/-1", "5000", "fast"].iter().all(|text| frame_rate(text).is_err()));
    }

    #[test]
    fn times_read_as_people_type_them() {
        for text in ["90", "90s", "90000ms", "1.5m", "1:30", "00:01:30.000", "0.025h"] {
            assert_eq!(time(text), Ok(Duration::from_secs(90)), "{text}");
        }
        for text in ["", "-1", "1:75", "1:2:3:4", "1:", "inf", "99999999999999999999"] {
            assert!(time(text).is_err(), "{text}");
        }
    }
}
