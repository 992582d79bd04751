//! Errors and panics, turned into a status and a message.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ondine_codec::{Error, Syntax};

/// What came of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum OndineStatus {
    /// It worked.
    OndineOk = 0,
    /// A pointer or a Vulkan handle is null.
    OndineErrorNull = 1,
    /// A number means nothing, or lies outside its limits.
    OndineErrorArgument = 2,
    /// A plane is missing, or its size or stride is too small.
    OndineErrorShortBuffer = 3,
    /// The budget is below `ondine_minimum_budget`.
    OndineErrorBudget = 4,
    /// The build, the back end or the syntax cannot do this, or the frame needs a newer library.
    OndineErrorUnsupported = 5,
    /// The bytes are not a whole, valid frame, or the frame that it is predicted from is missing.
    OndineErrorDamaged = 6,
    /// The frame belongs to a stream with other parameters. Make a new decoder.
    OndineErrorFormatChanged = 7,
    /// An image has the wrong format, size, usage or layout.
    OndineErrorImage = 8,
    /// The call comes too early: a frame is still under way, or none is ready.
    OndineErrorOrder = 9,
    /// There is no such device, or it lacks a feature, or its driver fails.
    OndineErrorDevice = 10,
    /// The device was lost. Destroy the context and all that was made from it.
    OndineErrorDeviceLost = 11,
    /// The device is out of memory.
    OndineErrorOutOfMemory = 12,
    /// A bug in the library. Destroy the object that the call was about.
    OndineErrorInternal = 13,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0} is null")]
    Null(&'static str),
    #[error("{1} is not a valid {0}")]
    Argument(&'static str, u64),
    #[error(
        "{0:?} frames cannot refer to earlier ones; use ONDINE_RATE_BUDGET with ondine_encoder_create"
    )]
    NoPrediction(Syntax),
    #[error("a stream has no key frames; use ondine_encoder_create")]
    KeyframesInStream,
    #[cfg(feature = "vulkan")]
    #[error("recorded work takes no semaphores; give them to your own submission")]
    RecordedWithSemaphores,
    #[error(transparent)]
    Codec(#[from] Error),
    #[error("a bug in Ondine: {0}")]
    Panic(String),
}

impl Failure {
    fn status(&self) -> OndineStatus {
        use OndineStatus::*;
        match self {
            Self::Null(_) => OndineErrorNull,
            Self::Argument(..) => OndineErrorArgument,
            Self::NoPrediction(_) | Self::KeyframesInStream => OndineErrorUnsupported,
            #[cfg(feature = "vulkan")]
            Self::RecordedWithSemaphores => OndineErrorUnsupported,
            Self::Panic(_) => OndineErrorInternal,
            Self::Codec(error) => match error {
                Error::ShortPlane { .. } => OndineErrorShortBuffer,
                Error::BudgetTooSmall { .. } => OndineErrorBudget,
                Error::Damaged(_) => OndineErrorDamaged,
                Error::FormatChanged => OndineErrorFormatChanged,
                Error::Busy | Error::NotReady => OndineErrorOrder,
                Error::WrongAnswer { .. } => OndineErrorDevice,
                Error::Size { .. }
                | Error::Depth(_)
                | Error::Layout { .. }
                | Error::LayoutDepth { .. }
                | Error::SourceFormat
                | Error::Quality(_) => OndineErrorArgument,
                #[cfg(feature = "vulkan")]
                Error::Image(ondine_codec::ImageFault::Null) => OndineErrorNull,
                #[cfg(feature = "vulkan")]
                Error::Image(_) => OndineErrorImage,
                #[cfg(feature = "vulkan")]
                Error::Vulkan(error) => match error {
                    ondine_codec::vulkan::Error::DeviceLost => OndineErrorDeviceLost,
                    ondine_codec::vulkan::Error::OutOfMemory => OndineErrorOutOfMemory,
                    _ => OndineErrorDevice,
                },
                _ => OndineErrorUnsupported,
            },
        }
    }

    fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let fixed = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
        Self::Panic(fixed.or_else(|| payload.downcast_ref().cloned()).unwrap_or_default())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of a function that C calls, and lets no panic out.
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failure>) -> OndineStatus {
    let outcome = catch_unwind(AssertUnwindSafe(body)).map_err(Failure::of_panic);
    let Err(failure) = outcome.flatten() else { return OndineStatus::OndineOk };
    let message = CString::new(failure.to_string().replace('\0', " ")).unwrap_or_default();
    // C may call from an exit handler, when the thread's storage has gone.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    failure.status()
}

/// Drops what C has given back.
pub(crate) fn destroy<T>(object: Option<Box<T>>) {
    guard(|| {
        drop(object);
        Ok(())
    });
}

/// The cause and the cure of this thread's last failure, in UTF-8. It lasts until the next one.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        let tile = std::hint::black_box(7);
        assert_eq!(guard(|| panic!("tile {tile} \0 is lost")), OndineStatus::OndineErrorInternal);
        // SAFETY: the message lasts until this thread's next failure.
        let message = unsafe { std::ffi::CStr::from_ptr(ondine_last_error()) };
        assert_eq!(message, c"a bug in Ondine: tile 7   is lost");
    }
}
