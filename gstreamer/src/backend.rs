//! The properties that choose where an element's work runs, and what happens when a GPU is lost.

use std::num::NonZeroUsize;

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use ondine_codec::{Backend, BackendChoice, BackendOptions};

use crate::error::Error;

/// Far more threads than any machine has cores, but few enough for the system to start them.
const MAX_THREADS: u32 = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstOndineBackend")]
enum Choice {
    #[default]
    #[enum_value(name = "A real GPU if one works, and otherwise the CPU", nick = "auto")]
    Auto,
    #[enum_value(name = "Vulkan, even through a software driver", nick = "gpu")]
    Gpu,
    #[enum_value(name = "SIMD code on the CPU", nick = "cpu")]
    Cpu,
    #[enum_value(name = "Slow scalar code, for testing the others", nick = "reference")]
    Reference,
}

/// The values of the properties `backend`, `device` and `threads`.
#[derive(Clone, Default)]
pub struct BackendSettings {
    choice: Choice,
    device: Option<String>,
    threads: u32,
}

impl BackendSettings {
    pub fn properties() -> Vec<glib::ParamSpec> {
        vec![
            glib::ParamSpecEnum::builder::<Choice>("backend")
                .nick("Back end")
                .blurb("Where the work runs. All back ends give the same bytes and pixels")
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("device")
                .nick("Device")
                .blurb("The GPU's number or a part of its name (NULL = the best)")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("threads")
                .nick("Threads")
                .blurb("How many threads the CPU back end uses (0 = one for each core)")
                .maximum(MAX_THREADS)
                .mutable_ready()
                .build(),
        ]
    }

    pub fn set(&mut self, name: &str, value: &glib::Value) {
        match name {
            "backend" => self.choice = value.get().expect("GObject checks the type"),
            "device" => self.device = value.get().expect("GObject checks the type"),
            "threads" => self.threads = value.get().expect("GObject checks the type"),
            _ => unreachable!("there is no property {name}"),
        }
    }

    pub fn get(&self, name: &str) -> glib::Value {
        match name {
            "backend" => self.choice.to_value(),
            "device" => self.device.to_value(),
            "threads" => self.threads.to_value(),
            _ => unreachable!("there is no property {name}"),
        }
    }

    /// Opens the back end. Nothing else in the plugin loads Vulkan.
    pub fn open(self) -> Result<Backend, gst::ErrorMessage> {
        let options = BackendOptions {
            choice: match self.choice {
                Choice::Auto => BackendChoice::Auto,
                Choice::Gpu => BackendChoice::Gpu,
                Choice::Cpu => BackendChoice::Cpu,
                Choice::Reference => BackendChoice::Reference,
            },
            device: self.device.filter(|name| !name.is_empty()),
            threads: NonZeroUsize::new(self.threads as usize),
            pipeline_cache: Some(glib::user_cache_dir().join("ondine").join("pipelines")),
            ..BackendOptions::default()
        };
        options
            .open()
            .map_err(|error| gst::error_msg!(gst::LibraryError::Init, ("Ondine: {error}")))
    }
}

/// An element's state, in which there is an encoder or a decoder that may be on a GPU.
pub trait OnBackend: Sized {
    /// Drops the encoder or the decoder, and returns the back end that it was made on.
    fn release_backend(&mut self) -> &Backend;

    /// Does `work`, and does it again whenever the GPU was lost meanwhile and has been replaced.
    fn surviving_device_loss<T>(
        &mut self,
        element: &impl ElementImpl,
        mut work: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        for _ in 0..MAX_REPLACEMENTS {
            match work(self) {
                Err(error) if error.is_device_lost() => {}
                result => return result,
            }
            let backend = self.release_backend();
            backend.reopen()?;
            gst::element_imp_warning!(
                element,
                gst::ResourceError::Failed,
                ("Ondine: the GPU was lost, so the work goes on from a key frame, on {backend}")
            );
        }
        work(self)
    }
}

/// How often one frame may lose the GPU. By then the codec has given it up, for the CPU if it may.
const MAX_REPLACEMENTS: usize = 3;
