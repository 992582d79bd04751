//! Copies of the screen that wait for an encoder on the CPU.

use std::sync::Arc;

use ondine_codec::{Picture, PictureRef};

/// The memory for the copies, unless the fewest take more.
const POOL_BYTES: usize = 64 << 20;
/// One to encode, one to compare with and one to fill.
const FEWEST_PICTURES: usize = 3;
/// About a quarter of a second at 60 frames a second.
const MOST_PICTURES: usize = 16;

/// A fixed set of pictures, of which one is free when only the pool has it. All are made at once, so memory
/// does not grow at a busy moment.
#[derive(Default)]
pub struct Pool {
    pictures: Vec<Arc<Picture>>,
    newest: Option<Arc<Picture>>,
}

impl Pool {
    /// The last copy that was made.
    pub fn newest(&self) -> Option<Arc<Picture>> {
        self.newest.clone()
    }

    /// Whether that has the same pixels as `picture`.
    pub fn holds(&self, picture: &PictureRef<'_>) -> bool {
        self.newest.as_ref().is_some_and(|held| {
            let is_equal = |plane| held.view().rows(plane).eq(picture.rows(plane));
            is_same_kind(held, picture) && (0..picture.planes().len()).all(is_equal)
        })
    }

    /// Copies `picture`, if a picture is free or if the copy `is_essential`.
    pub fn copy(&mut self, picture: &PictureRef<'_>, is_essential: bool) -> Option<Arc<Picture>> {
        if !self.pictures.first().is_some_and(|first| is_same_kind(first, picture)) {
            self.pictures.clear();
            let copy = picture.to_picture();
            let count = (POOL_BYTES / copy.bytes().len()).clamp(FEWEST_PICTURES, MOST_PICTURES);
            self.pictures.extend(std::iter::repeat_n(copy, count).map(Arc::new));
        }
        // The first that is free has been used most recently, and may still be in the processor's cache.
        let free = self.pictures.iter_mut().find_map(|slot| {
            fill(Arc::get_mut(slot)?, picture);
            Some(slot.clone())
        });
        let copy = free.or_else(|| is_essential.then(|| picture.to_picture().into()))?;
        Some(self.newest.insert(copy).clone())
    }
}

fn is_same_kind(held: &Picture, picture: &PictureRef<'_>) -> bool {
    (held.format(), held.layout()) == (picture.format(), picture.layout())
}

fn fill(target: &mut Picture, picture: &PictureRef<'_>) {
    for plane in 0..picture.planes().len() {
        let (row_bytes, _) = picture.layout().plane_extent(picture.format(), plane);
        let rows = target.plane_mut(plane).chunks_mut(row_bytes).zip(picture.rows(plane));
        rows.for_each(|(to, from)| to.copy_from_slice(from));
    }
}
