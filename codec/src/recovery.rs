//! What takes the place of a GPU that is lost, or that computes wrongly.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ondine_vulkan::{Adapter, Instance};

use crate::known_answer::Check;
use crate::{Backend, BackendChoice, BackendOptions, Error, Gpu};

/// How long a lost GPU is waited for. A driver takes a second or two to reset one.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// A GPU that is lost this often within [`LOSS_PERIOD`] is given up. Our own work may be what hangs it,
/// and each reset freezes the user's whole desktop.
const MOST_LOSSES: usize = 3;
const LOSS_PERIOD: Duration = Duration::from_secs(300);

/// What all clones of a GPU back end share, and all the devices that replace it.
pub(crate) struct Recovery {
    options: BackendOptions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What has replaced the first device. It does not point back here, or neither would be freed.
    replacement: Option<Backend>,
    /// When a lost device was last reopened, oldest first.
    reopenings: Vec<Instant>,
    /// Does the work that the GPU does wrongly.
    cpu: Option<Backend>,
    /// The kinds of such work that the user has been told of.
    reported: Vec<&'static str>,
}

impl Recovery {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn may_use_cpu(&self) -> bool {
        self.options.choice == BackendChoice::Auto && self.options.device.is_none()
    }

    /// Opens the same device again, through a new instance, because a reset can lose that too.
    fn wait_for(&self, lost: &Adapter) -> Result<Gpu, Error> {
        let open = || {
            let same = Instance::new()?.adapters()?.into_iter().find(|it| it.uuid == lost.uuid);
            self.options.open_adapter(same.ok_or(ondine_vulkan::Error::DeviceLost)?)
        };
        let deadline = Instant::now() + PATIENCE;
        loop {
            match open() {
                Err(_) if Instant::now() < deadline => std::thread::sleep(RETRY_INTERVAL),
                result => return result,
            }
        }
    }
}

impl State {
    /// Counts a loss, and returns whether the device should be tried again.
    fn allows_reopening(&mut self, now: Instant) -> bool {
        self.reopenings.retain(|&time| now - time < LOSS_PERIOD);
        let is_allowed = self.reopenings.len() + 1 < MOST_LOSSES;
        self.reopenings.extend(is_allowed.then_some(now));
        is_allowed
    }
}

impl Gpu {
    pub(crate) fn opened_with(mut self, options: &BackendOptions) -> Self {
        let recovery = Recovery { options: options.clone(), state: Mutex::default() };
        self.recovery = Some(Arc::new(recovery));
        self
    }

    /// See [`Backend::current`].
    pub(crate) fn current(&self) -> Backend {
        match self.recovery.as_ref().and_then(|recovery| recovery.state().replacement.clone()) {
            Some(Backend::Gpu(newer)) => Backend::Gpu(self.on_device_of(newer)),
            Some(other) => other,
            None => Backend::Gpu(self.clone()),
        }
    }

    /// See [`Backend::reopen`].
    pub(crate) fn reopen(&self) -> Result<(), Error> {
        let is_lost = || Error::from(ondine_vulkan::Error::DeviceLost);
        let Some(recovery) = &self.recovery else {
            return if self.responds() { Ok(()) } else { Err(is_lost()) };
        };
        // The lock is held throughout, so that of several threads that find the loss only one reopens.
        let mut state = recovery.state();
        let lost = match &state.replacement {
            None if !self.responds() => self.device().adapter().clone(),
            Some(Backend::Gpu(newer)) if !newer.responds() => newer.device().adapter().clone(),
            _ => return Ok(()),
        };
        let name = &lost.name;
        let reopened = match state.allows_reopening(Instant::now()) {
            true => recovery.wait_for(&lost),
            false => Err(is_lost()),
        };
        state.replacement = Some(match reopened {
            Ok(gpu) => {
                tracing::warn!("{name} was lost (a driver reset or a hang), and has been reopened");
                Backend::Gpu(gpu)
            }
            Err(_) if recovery.may_use_cpu() => {
                tracing::warn!("{name} was lost and does not recover, so the CPU takes over");
                recovery.options.cpu()?
            }
            Err(error) => {
                tracing::debug!("cannot reopen {name}: {error}");
                return Err(is_lost());
            }
        });
        Ok(())
    }

    /// This GPU if it passes `check`. Otherwise the CPU, if the choice was left open.
    pub(crate) fn or_cpu_unless(&self, check: Check) -> Result<Backend, Error> {
        let recovery = self.recovery.as_ref().filter(|it| it.may_use_cpu());
        let result = match check {
            Check::Encoder(_) if recovery.is_some() => {
                self.check(check).and(self.check_past_imports())
            }
            _ => self.check(check),
        };
        let Err(error) = result else { return Ok(Backend::Gpu(self.clone())) };
        let Some(recovery) = recovery.filter(|_| !error.is_device_lost()) else {
            return Err(error);
        };
        let (mut state, work) = (recovery.state(), check.work());
        if !state.reported.contains(&work) {
            state.reported.push(work);
            let name = &self.device().adapter().name;
            tracing::warn!("{name} fails the check of its {work}, so the CPU does that work");
            tracing::debug!("{error}");
        }
        let cpu = state.cpu.take().map_or_else(|| recovery.options.cpu(), Ok)?;
        Ok(state.cpu.insert(cpu).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::AnyEncoder;
    use crate::gpu::ImportVariant;
    use crate::{Colour, Decoder, Encoder, Format, Layout, Parameters, Rate, Sampling};

    #[test]
    fn an_open_choice_encodes_on_the_cpu_once_the_gpu_has_scaled_wrongly() {
        let format = Format {
            width: 8,
            height: 8,
            depth: 8,
            sampling: Sampling::Yuv420,
            colour: Colour::BT709,
        };
        let gpu = Gpu::open(None).unwrap();
        let [automatic, explicit] = [BackendChoice::Auto, BackendChoice::Gpu].map(|choice| {
            Backend::Gpu(gpu.clone().opened_with(&BackendOptions { choice, ..Default::default() }))
        });
        let encodes_on_gpu = |backend| {
            let encoder = Encoder::new(backend, format, Layout::Planar, Rate::Lossless);
            matches!(encoder.unwrap().backend, AnyEncoder::Gpu(_))
        };
        assert!(encodes_on_gpu(&automatic));
        let variant = ImportVariant {
            layout: Layout::Bgra,
            is_deep: false,
            scales: true,
            samples_images: false,
        };
        gpu.verdicts.as_ref().unwrap().lock().unwrap().push((Check::Import(variant), false));
        assert!(!encodes_on_gpu(&automatic) && encodes_on_gpu(&explicit));
        let decoder = Decoder::new(&automatic, &Parameters::new(format).unwrap()).unwrap();
        assert!(matches!(decoder.backend(), Backend::Gpu(_)));
    }

    #[test]
    fn a_gpu_is_given_up_only_while_it_is_lost_often() {
        let (mut state, start) = (State::default(), Instant::now());
        let allowed = [0, 200, 400, 600, 610, 620, 701]
            .map(|seconds| state.allows_reopening(start + Duration::from_secs(seconds)));
        assert_eq!(allowed, [true, true, true, true, false, false, true]);
    }
}
