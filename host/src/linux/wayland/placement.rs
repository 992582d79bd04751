//! From a place in the player's picture to a place on a desktop of several monitors.

/// A place on the desktop, in the compositor's units.
pub type Point = [f64; 2];

/// What a position in the picture counts up to.
const WHOLE: f64 = 65_536.0;

/// A rectangle on the desktop, in the compositor's units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Area {
    /// An area that is never empty.
    pub fn new((x, y): (i32, i32), (width, height): (i32, i32)) -> Self {
        Self { x, y, width: width.max(1), height: height.max(1) }
    }

    /// The smallest area that holds both.
    pub fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        let right = (self.x + self.width).max(other.x + other.width);
        let bottom = (self.y + self.height).max(other.y + other.height);
        Self::new((x, y), (right - x, bottom - y))
    }

    /// The point at `position`, which is in 65,536ths of the width and the height.
    pub fn point_at(self, position: [u16; 2]) -> Point {
        per_axis(|axis| self.origin()[axis] + self.size()[axis] * f64::from(position[axis]) / WHOLE)
    }

    /// The inverse of [`Self::point_at`].
    pub fn position_of(self, point: Point) -> [u16; 2] {
        per_axis(|axis| (point[axis] - self.origin()[axis]) / self.size()[axis] * WHOLE)
            .map(|share| share.round() as u16)
    }

    fn contains(self, point: Point) -> bool {
        (0..2).all(|axis| (0.0..self.size()[axis]).contains(&(point[axis] - self.origin()[axis])))
    }

    fn origin(self) -> Point {
        [self.x, self.y].map(f64::from)
    }

    fn size(self) -> Point {
        [self.width, self.height].map(f64::from)
    }
}

fn per_axis(value: impl Fn(usize) -> f64) -> Point {
    std::array::from_fn(value)
}

/// A monitor on which the portal lets the pointer be placed.
#[derive(Clone, Copy, Debug)]
pub struct PointerStream {
    pub node: u32,
    pub area: Area,
    /// How many of the stream's units make one of the desktop's.
    pub scale: f64,
}

/// A call that moves the pointer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Absolute { node: u32, position: Point },
    Relative(Point),
}

/// The calls that take the pointer to `point`, from where it is if that is known.
///
/// One absolute motion does not reach everywhere. The user may have allowed control of another
/// monitor than the shared one. And on a scaled monitor mutter wants pixels, of which the portal
/// passes only as many as the monitor has desktop units. A relative motion then goes the rest of the way.
pub fn motions(streams: &[PointerStream], from: Option<Point>, point: Point) -> Vec<Motion> {
    let stream = streams.iter().find(|stream| stream.area.contains(point)).or(streams.first());
    let Some(&PointerStream { node, area, scale }) = stream else { return Vec::new() };
    let position = per_axis(|axis| (point[axis] - area.origin()[axis]) * scale);
    let rest = |from: Point| Motion::Relative(per_axis(|axis| point[axis] - from[axis]));
    match from {
        _ if (Area { x: 0, y: 0, ..area }).contains(position) => {
            vec![Motion::Absolute { node, position }]
        }
        Some(from) => vec![rest(from)],
        None => {
            let position = per_axis(|axis| position[axis].clamp(0.0, area.size()[axis] - 1.0));
            let reached = per_axis(|axis| area.origin()[axis] + position[axis] / scale);
            vec![Motion::Absolute { node, position }, rest(reached)]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Motion::{Absolute, Relative};
    use super::*;

    const LEFT: Area = Area { x: -1000, y: 0, width: 1000, height: 500 };
    const TURNED: Area = Area { x: 0, y: 200, width: 1000, height: 1800 };

    #[test]
    fn a_device_that_spans_the_desktop_points_into_the_shared_monitor() {
        let point = TURNED.point_at([32_768, 0]);
        assert_eq!(point, [500.0, 200.0]);
        assert_eq!(LEFT.union(TURNED).position_of(point), [49_152, 6554]);
    }

    #[test]
    fn the_portal_reaches_every_point() {
        let left = PointerStream { node: 1, area: LEFT, scale: 1.0 };
        let scaled = PointerStream { node: 2, area: TURNED, scale: 2.0 };
        let absolute = |node, x, y| Absolute { node, position: [x, y] };
        assert_eq!(motions(&[left, scaled], None, [100.0, 300.0]), [absolute(2, 200.0, 200.0)]);
        assert_eq!(
            motions(&[left, scaled], None, [900.0, 300.0]),
            [absolute(2, 999.0, 200.0), Relative([400.5, 0.0])]
        );
        assert_eq!(
            motions(&[left], None, [100.0, 300.0]),
            [absolute(1, 999.0, 300.0), Relative([101.0, 0.0])]
        );
        assert_eq!(motions(&[left], Some([90.0, 300.0]), [100.0, 300.0]), [Relative([10.0, 0.0])]);
    }
}
