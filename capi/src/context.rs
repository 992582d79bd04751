//! Opening a back end.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;

use ondine_codec::{Backend, BackendChoice};

use crate::pointer::{choose, slot};
use crate::status::{OndineStatus, destroy, guard};

/// Where the work runs. Every back end gives the same bytes and the same pixels.
pub type OndineBackend = u32;
/// A real GPU if one works, and otherwise the CPU.
pub const ONDINE_BACKEND_AUTO: OndineBackend = 0;
/// Vulkan, even through a software driver.
pub const ONDINE_BACKEND_GPU: OndineBackend = 1;
/// SIMD code on the CPU.
pub const ONDINE_BACKEND_CPU: OndineBackend = 2;
/// The slow scalar code that the others are tested against.
pub const ONDINE_BACKEND_REFERENCE: OndineBackend = 3;

/// An open back end. Its encoders and decoders may outlive it.
pub struct OndineContext {
    pub(crate) backend: Backend,
    name: CString,
}

impl OndineContext {
    pub(crate) fn new(backend: Backend) -> Box<Self> {
        #[cfg(windows)]
        crate::windows::stay_loaded();
        Box::new(Self { name: CString::new(backend.to_string()).unwrap_or_default(), backend })
    }
}

/// Opens a back end. `device` is null, or picks a GPU by its number or a part of its name. `threads` is
/// how many the CPU back end starts, or zero for one a core.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_context_open(
    backend: OndineBackend,
    device: *const c_char,
    threads: usize,
    context: Option<&mut MaybeUninit<Option<Box<OndineContext>>>>,
) -> OndineStatus {
    guard(|| {
        use BackendChoice::*;
        let context = slot(context, "context")?;
        let choice = choose(&[Auto, Gpu, Cpu, Reference], backend, "back end")?;
        // SAFETY: a string from C ends in a zero.
        let device =
            (!device.is_null()).then(|| unsafe { CStr::from_ptr(device) }.to_string_lossy());
        let backend = Backend::open(choice, device.as_deref(), NonZeroUsize::new(threads))?;
        *context = Some(OndineContext::new(backend));
        Ok(())
    })
}

/// Which back end and device a context is, for as long as it lives. It is empty for null.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_context_name(context: Option<&OndineContext>) -> *const c_char {
    context.map_or(c"", |context| &context.name).as_ptr()
}

/// Frees a context.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_context_destroy(context: Option<Box<OndineContext>>) {
    destroy(context);
}
