//! What a job does about the parts of its input that it cannot keep.

use crate::error::Loss;
use crate::{Error, Result};

pub enum LossPolicy {
    /// Any loss fails the job.
    Refuse,
    /// Each loss gets one warning. These have had theirs.
    Warn(Vec<Loss>),
}

impl LossPolicy {
    pub fn warn() -> Self {
        Self::Warn(Vec::new())
    }

    pub fn apply(&mut self, loss: &Loss) -> Result<()> {
        let Self::Warn(warned_of) = self else { return Err(Error::WouldDrop(loss.clone())) };
        if !warned_of.contains(loss) {
            tracing::warn!("not keeping {loss}");
            warned_of.push(loss.clone());
        }
        Ok(())
    }

    pub fn apply_to_all(&mut self, losses: &[Loss]) -> Result<()> {
        losses.iter().try_for_each(|loss| self.apply(loss))
    }
}
