//! Recording, submitting and timing passes.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use bytemuck::NoUninit;

use crate::pipeline::PUSH_CONSTANT_BYTES;
use crate::{Buffer, Device, Error, Pipeline, Role};

/// More timestamps than any submission has passes.
const TIMESTAMPS: u32 = 64;

/// Which timestamps a submission takes. Each one costs the GPU a little time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    /// None.
    #[default]
    Off,
    /// At the start and at the end.
    Total,
    /// After each pass too.
    Passes,
}

/// What the last submission took on the device.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    /// From its first command to its last. Zero without timestamps.
    pub total: Duration,
    /// Each pass's label and time, with [`Timing::Passes`].
    pub passes: Vec<(&'static str, Duration)>,
    /// How many dispatches it had.
    pub dispatches: usize,
}

/// Records into a command buffer. Each command sees everything that the commands before it wrote,
/// unless it is recorded as [independent](Self::independent).
pub struct Recorder<'a> {
    pub(crate) device: &'a Device,
    raw: vk::CommandBuffer,
    /// Where each pass's label goes, if anyone will ask for timings.
    labels: Option<&'a mut Vec<&'static str>>,
    /// Where each pass's timestamp goes, if it takes one.
    queries: Option<vk::QueryPool>,
    /// Whether the next barrier is left out.
    independent: bool,
}

impl<'a> Recorder<'a> {
    /// Records into someone else's command buffer.
    ///
    /// # Safety
    ///
    /// `raw` is of a compute family of `device`, is recording outside any render pass, and is left alone
    /// while the recorder lives.
    pub unsafe fn borrow(device: &'a Device, raw: vk::CommandBuffer) -> Self {
        Self { device, raw, labels: None, queries: None, independent: false }
    }

    /// The command buffer, for commands that have no method here.
    pub fn raw(&self) -> vk::CommandBuffer {
        self.raw
    }

    /// Lets the next command run at the same time as those since the last barrier.
    ///
    /// # Safety
    ///
    /// None of them writes memory that it reads or writes, and it writes none that they read.
    pub unsafe fn independent(&mut self) -> &mut Self {
        self.independent = true;
        self
    }

    /// Runs a pipeline over `groups` workgroups.
    ///
    /// # Safety
    ///
    /// The pipeline, and all memory that the shader reaches through `constants`, must live until the
    /// work ends, and the host must leave that memory alone until then.
    pub unsafe fn dispatch<T: NoUninit>(
        &mut self,
        label: &'static str,
        pipeline: &Pipeline,
        constants: &T,
        [x, y, z]: [u32; 3],
    ) {
        const { assert!(size_of::<T>() <= PUSH_CONSTANT_BYTES) };
        self.barrier();
        let (device, stage) = (self.device.raw(), vk::ShaderStageFlags::COMPUTE);
        // SAFETY: the command buffer is recording, and the caller vouches for the rest.
        unsafe {
            device.cmd_bind_pipeline(self.raw, vk::PipelineBindPoint::COMPUTE, pipeline.raw);
            device.cmd_push_constants(
                self.raw,
                pipeline.layout,
                stage,
                0,
                bytemuck::bytes_of(constants),
            );
            device.cmd_dispatch(self.raw, x, y, z);
        }
        let Some(labels) = &mut self.labels else { return };
        labels.push(label);
        let passes = labels.len() as u32;
        if let Some(queries) = self.queries {
            self.timestamp(queries, passes + 1);
        }
    }

    /// Sets the first `bytes` of `buffer`, a multiple of four, to zero.
    ///
    /// # Safety
    ///
    /// As for [`Self::dispatch`], of the buffer.
    pub unsafe fn clear(&mut self, buffer: &Buffer, bytes: usize) {
        assert!(bytes <= buffer.size() && bytes.is_multiple_of(4));
        self.barrier();
        // SAFETY: the range is checked, and the caller keeps the buffer.
        unsafe { self.device.raw().cmd_fill_buffer(self.raw, buffer.raw(), 0, bytes as u64, 0) };
    }

    /// Copies the first `bytes` of `source` to the start of `target`.
    ///
    /// # Safety
    ///
    /// As for [`Self::dispatch`], of both buffers.
    pub unsafe fn copy(&mut self, source: &Buffer, target: &Buffer, bytes: usize) {
        assert!((1..=source.size().min(target.size())).contains(&bytes));
        self.barrier();
        let region = [vk::BufferCopy::default().size(bytes as u64)];
        // SAFETY: the range is checked, and the caller keeps the buffers.
        unsafe { self.device.raw().cmd_copy_buffer(self.raw, source.raw(), target.raw(), &region) };
    }

    /// Orders later shaders and transfers after earlier ones. The other methods begin with this.
    pub fn barrier(&mut self) {
        if std::mem::take(&mut self.independent) {
            return;
        }
        type Access = vk::AccessFlags2;
        let stages =
            vk::PipelineStageFlags2::COMPUTE_SHADER | vk::PipelineStageFlags2::ALL_TRANSFER;
        self.barrier_to(
            stages,
            Access::SHADER_READ
                | Access::SHADER_WRITE
                | Access::TRANSFER_READ
                | Access::TRANSFER_WRITE,
        );
    }

    /// Lets the host read what was written, once it has waited for the submission.
    pub fn release_to_host(&mut self) {
        self.barrier_to(vk::PipelineStageFlags2::HOST, vk::AccessFlags2::HOST_READ);
    }

    fn barrier_to(&mut self, stages: vk::PipelineStageFlags2, access: vk::AccessFlags2) {
        let barrier = [vk::MemoryBarrier2::default()
            .src_stage_mask(
                vk::PipelineStageFlags2::COMPUTE_SHADER | vk::PipelineStageFlags2::ALL_TRANSFER,
            )
            .src_access_mask(vk::AccessFlags2::SHADER_WRITE | vk::AccessFlags2::TRANSFER_WRITE)
            .dst_stage_mask(stages)
            .dst_access_mask(access)];
        let dependency = vk::DependencyInfo::default().memory_barriers(&barrier);
        // SAFETY: the command buffer is recording.
        unsafe { self.device.raw().cmd_pipeline_barrier2(self.raw, &dependency) };
    }

    fn timestamp(&mut self, queries: vk::QueryPool, index: u32) {
        assert!(index < TIMESTAMPS);
        let stage = vk::PipelineStageFlags2::ALL_COMMANDS;
        // SAFETY: `Commands::run` has reset the pool, and uses each index once.
        unsafe { self.device.raw().cmd_write_timestamp2(self.raw, stage, queries, index) };
    }
}

/// A command buffer that is recorded, submitted and waited for, over and over.
pub struct Commands {
    device: Arc<Device>,
    role: Role,
    timing: Timing,
    pool: vk::CommandPool,
    raw: vk::CommandBuffer,
    fence: vk::Fence,
    /// The start, the end, then each pass.
    queries: vk::QueryPool,
    labels: Vec<&'static str>,
    /// Whether the last run ended well, so that its timestamps exist.
    finished: bool,
    /// Whether a submission has not been waited for.
    pending: bool,
}

impl Commands {
    /// Commands for the queue with this role.
    pub fn new(device: &Arc<Device>, role: Role, timing: Timing) -> Result<Self, Error> {
        let family = device.queue(role).family;
        let has_clock = device.adapter().families[family as usize].timestamp_valid_bits > 0;
        let mut commands = Self {
            device: device.clone(),
            role,
            timing: if has_clock { timing } else { Timing::Off },
            pool: vk::CommandPool::null(),
            raw: vk::CommandBuffer::null(),
            fence: vk::Fence::null(),
            queries: vk::QueryPool::null(),
            labels: Vec::with_capacity(TIMESTAMPS as usize),
            finished: false,
            pending: false,
        };
        let raw = device.raw();
        let queries = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        // SAFETY: each create info is valid, and `drop` destroys whatever was made.
        unsafe {
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            commands.pool = raw.create_command_pool(&pool, None)?;
            let buffer = vk::CommandBufferAllocateInfo::default().command_pool(commands.pool);
            commands.raw = raw.allocate_command_buffers(&buffer.command_buffer_count(1))?[0];
            commands.fence = raw.create_fence(&vk::FenceCreateInfo::default(), None)?;
            commands.queries = raw.create_query_pool(&queries.query_count(TIMESTAMPS), None)?;
        }
        Ok(commands)
    }

    /// Records, submits once and waits. The host may then read what the work wrote.
    pub fn run(&mut self, record: impl FnOnce(&mut Recorder<'_>)) -> Result<(), Error> {
        self.run_between(&[], &[], record)
    }

    /// The same, with semaphores that the work waits for and signals.
    pub fn run_between(
        &mut self,
        waits: &[vk::SemaphoreSubmitInfo<'_>],
        signals: &[vk::SemaphoreSubmitInfo<'_>],
        record: impl FnOnce(&mut Recorder<'_>),
    ) -> Result<(), Error> {
        // SAFETY: the wait keeps the recorder's promises.
        unsafe { self.submit(waits, signals, record) }?;
        self.wait()
    }

    /// Waits for the last submission, then records and submits another without waiting for it.
    ///
    /// # Safety
    ///
    /// What the recorder was promised must hold until [`Self::wait`] returns or this is dropped.
    pub unsafe fn submit(
        &mut self,
        waits: &[vk::SemaphoreSubmitInfo<'_>],
        signals: &[vk::SemaphoreSubmitInfo<'_>],
        record: impl FnOnce(&mut Recorder<'_>),
    ) -> Result<(), Error> {
        self.wait()?;
        let device = self.device.raw();
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        self.finished = false;
        // SAFETY: the last run has ended, so the pool, the fence and the queries are free.
        unsafe {
            device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            device.reset_fences(&[self.fence])?;
            device.begin_command_buffer(self.raw, &once)?;
            if self.timing != Timing::Off {
                device.cmd_reset_query_pool(self.raw, self.queries, 0, TIMESTAMPS);
            }
        }
        self.labels.clear();
        let queries = (self.timing == Timing::Passes).then_some(self.queries);
        let mut recorder = Recorder {
            device: &self.device,
            raw: self.raw,
            labels: Some(&mut self.labels),
            queries,
            independent: false,
        };
        if self.timing != Timing::Off {
            recorder.timestamp(self.queries, 0);
        }
        record(&mut recorder);
        if self.timing != Timing::Off {
            recorder.timestamp(self.queries, 1);
        }
        recorder.release_to_host();

        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(self.raw)];
        let submit =
            vk::SubmitInfo2::default().wait_semaphore_infos(waits).signal_semaphore_infos(signals);
        // SAFETY: the queue is locked for the submission, and the caller keeps the recorder's promises.
        unsafe {
            device.end_command_buffer(self.raw)?;
            let queue = self.device.queue(self.role).lock();
            device.queue_submit2(*queue, &[submit.command_buffer_infos(&buffers)], self.fence)?;
        }
        self.pending = true;
        Ok(())
    }

    /// Waits for the last submission, if that has not been done. The host may then read what it wrote.
    pub fn wait(&mut self) -> Result<(), Error> {
        if self.pending {
            // SAFETY: the fence was submitted. Vulkan ends this wait with a lost device if the work hangs.
            unsafe { self.device.raw().wait_for_fences(&[self.fence], true, u64::MAX) }?;
            (self.pending, self.finished) = (false, true);
        }
        Ok(())
    }

    /// Whether [`Self::wait`] would have to wait.
    pub fn is_running(&self) -> bool {
        // SAFETY: the fence is alive. A lost device gives an error, and runs nothing.
        self.pending && unsafe { self.device.raw().get_fence_status(self.fence) } == Ok(false)
    }

    /// What the last run took.
    pub fn timings(&self) -> Result<Timings, Error> {
        let mut timings = Timings { dispatches: self.labels.len(), ..Timings::default() };
        if self.timing == Timing::Off || !self.finished {
            return Ok(timings);
        }
        let passes = if self.timing == Timing::Passes { &self.labels[..] } else { &[] };
        let mut ticks = vec![0u64; 2 + passes.len()];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the last run wrote each of these queries.
        unsafe { self.device.raw().get_query_pool_results(self.queries, 0, &mut ticks, flags) }?;
        let adapter = self.device.adapter();
        let valid_bits =
            adapter.families[self.device.queue(self.role).family as usize].timestamp_valid_bits;
        let between = |from: u64, to: u64| {
            let elapsed = to.wrapping_sub(from) & u64::MAX >> (64 - valid_bits);
            Duration::from_nanos((elapsed as f64 * f64::from(adapter.nanoseconds_per_tick)) as u64)
        };
        let end = ticks.remove(1);
        timings.total = between(ticks[0], end);
        timings.passes =
            passes.iter().zip(ticks.windows(2)).map(|(&l, t)| (l, between(t[0], t[1]))).collect();
        Ok(timings)
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        // A lost device runs nothing more, so a failed wait is as good.
        let _ = self.wait();
        let device = self.device.raw();
        // SAFETY: every run was waited for, and destroying a null handle does nothing.
        unsafe {
            device.destroy_query_pool(self.queries, None);
            device.destroy_fence(self.fence, None);
            device.destroy_command_pool(self.pool, None);
        }
    }
}
