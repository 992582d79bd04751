//! The host's pointer, for a player that draws it itself.

use bytes::{Buf, BufMut};

use crate::message::take;
use crate::{Malformed, Size};

const IN_PICTURE: u8 = 0;
const HIDDEN: u8 = 1;
const SHAPE: u8 = 2;
const BYTES_PER_PIXEL: usize = 4;

/// How the host's pointer looks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Pointer {
    /// The host draws it into the pictures, so the player draws none. Each connection starts so.
    #[default]
    InPicture,
    /// A program on the host has hidden it.
    Hidden,
    /// The player draws this.
    Shape(PointerShape),
}

impl Pointer {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::InPicture => out.put_u8(IN_PICTURE),
            Self::Hidden => out.put_u8(HIDDEN),
            Self::Shape(PointerShape { size, hotspot, screen_width, rgba }) => {
                out.put_u8(SHAPE);
                for &field in [&size.width, &size.height, &hotspot.0, &hotspot.1, screen_width] {
                    out.put_u16(field as u16);
                }
                out.put_slice(rgba);
            }
        }
    }

    pub(crate) fn read(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        match bytes.try_get_u8()? {
            IN_PICTURE => Ok(Self::InPicture),
            HIDDEN => Ok(Self::Hidden),
            SHAPE => {
                let mut field = || bytes.try_get_u16().map(u32::from);
                let size = Size { width: field()?, height: field()? };
                let (hotspot, screen_width) = ((field()?, field()?), field()?);
                let rgba = take(bytes, image_bytes(size)?)?.to_vec();
                PointerShape::new(size, hotspot, screen_width, rgba).map(Self::Shape)
            }
            state => Err(Malformed::OutOfRange { field: "state", value: state.into() }),
        }
    }
}

/// The image of a pointer, in pixels of the host's screen before any scaling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PointerShape {
    size: Size,
    hotspot: (u32, u32),
    screen_width: u32,
    rgba: Vec<u8>,
}

impl PointerShape {
    /// The greatest width or height.
    pub const MAX_SIDE: u32 = 256;

    /// Refuses an image that is empty, too large or not of its size. A hotspot outside the image
    /// moves to its edge.
    pub fn new(
        size: Size,
        (x, y): (u32, u32),
        screen_width: u32,
        rgba: Vec<u8>,
    ) -> Result<Self, Malformed> {
        let length = image_bytes(size)?;
        Malformed::check_range("image's length", rgba.len(), length..=length)?;
        Malformed::check_range("screen width", screen_width as usize, 1..=u16::MAX.into())?;
        let hotspot = (x.min(size.width - 1), y.min(size.height - 1));
        Ok(Self { size, hotspot, screen_width, rgba })
    }

    /// The image's size.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The pixel that points, from the image's left and top.
    pub fn hotspot(&self) -> (u32, u32) {
        self.hotspot
    }

    /// The width of the host's screen, by which a player scales the image to match the picture.
    pub fn screen_width(&self) -> u32 {
        self.screen_width
    }

    /// Red, green, blue and alpha, not premultiplied, in rows from the top.
    pub fn rgba(&self) -> &[u8] {
        &self.rgba
    }
}

fn image_bytes(Size { width, height }: Size) -> Result<usize, Malformed> {
    let allowed = 1..=PointerShape::MAX_SIDE as usize;
    Malformed::check_range("width", width as usize, allowed.clone())?;
    Malformed::check_range("height", height as usize, allowed)?;
    Ok(width as usize * height as usize * BYTES_PER_PIXEL)
}
