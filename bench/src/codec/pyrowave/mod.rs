//! Timing a user's `libpyrowave-shared`.
//!
//! It records into our command buffer on our device, between the same two timestamps as Ondine. Both
//! start from a picture that is already uploaded and end with the bytes copied to host memory.

#![allow(unsafe_code, reason = "this module calls a C library")]

mod api;
mod device;
mod planes;

use std::ffi::c_int;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::Instant;

use ondine_codec::vulkan::ash::vk;
use ondine_codec::vulkan::{Commands, Role, Timing};
use ondine_codec::{Backend, Gpu, Layout, Picture, Sampling};

use self::api::{Api, CodecInfo, Handle, Packet, succeeded};
use self::planes::Planes;
use super::{Case, Elapsed, Error, RoundTrip, TimedCodec};

/// The most bytes in a packet. Frames never leave the process, so any size serves.
const PACKET_BYTES: usize = 1 << 16;

/// The library, on a device that Ondine can use too.
pub struct PyroWave {
    api: Api,
    device: Handle,
    gpu: Gpu,
}

impl PyroWave {
    /// Loads the library, and opens the device with this number or name for the rest of the process.
    pub fn load(library: &Path, device: Option<&str>) -> Result<Self, Error> {
        let api = Api::load(library)?;
        let (shared, info) = device::open(device)?;
        // Below this its encoder refuses to run, and its decoder gives garbage.
        if shared.adapter().subgroup_sizes.1 < 16 {
            return Err(Error::PeerSubgroups);
        }
        let mut device = null_mut();
        // SAFETY: `info` describes a live device truly, and what it points to is never freed.
        succeeded(unsafe { (api.create_device)(&info, &mut device) }, "take the device")?;
        Ok(Self { api, device, gpu: Gpu::new(shared)? })
    }

    /// Ondine on the same device.
    pub fn backend(&self) -> Backend {
        Backend::Gpu(self.gpu.clone())
    }

    /// An encoder and a decoder for the pictures and the budget of `case`.
    pub fn codec(&self, case: &Case<'_>) -> Result<impl TimedCodec + use<'_>, Error> {
        let (format, layout) = (*case.pictures[0].format(), case.pictures[0].layout());
        let chroma = match (format.sampling, layout) {
            (Sampling::Yuv420, Layout::Planar) if (format.width | format.height) & 1 == 0 => 0,
            (Sampling::Yuv444, Layout::Planar) => 1,
            _ => return Err(Error::PeerFormat),
        };
        let device = self.gpu.device();
        let mut codec = Codec {
            library: self,
            encoder: null_mut(),
            decoder: null_mut(),
            source: Planes::new(device, format)?,
            decoded: Planes::new(device, format)?,
            commands: Commands::new(device, Role::General, Timing::Total)?,
            budget: case.budget,
            // Its rate control can overshoot.
            bytes: vec![0; 2 * case.budget + case.pictures[0].bytes().len()],
        };
        // That also puts the images in the layout that the decoder writes in.
        codec.decoded.upload(&Picture::new(format, layout)?, &mut codec.commands)?;
        let (width, height) = (format.width as c_int, format.height as c_int);
        let info = CodecInfo { device: self.device, width, height, chroma, fragment_path: false };
        // SAFETY: the device is the library's own, and `drop` destroys whatever was made.
        unsafe {
            succeeded((self.api.create_encoder)(&info, &mut codec.encoder), "make an encoder")?;
            succeeded((self.api.create_decoder)(&info, &mut codec.decoder), "make a decoder")?;
        }
        Ok(codec)
    }

    /// Lets `work` record into a command buffer, which is then submitted and waited for.
    fn time(
        &self,
        commands: &mut Commands,
        doing: &'static str,
        work: impl FnOnce() -> c_int,
    ) -> Result<Elapsed, Error> {
        let start = Instant::now();
        let mut result = 0;
        commands.run(|recorder| {
            // SAFETY: the command buffer is recording until it is taken back.
            unsafe { (self.api.set_command_buffer)(self.device, recorder.raw()) };
            result = work();
            // SAFETY: a null handle takes it back.
            unsafe { (self.api.set_command_buffer)(self.device, vk::CommandBuffer::null()) };
        })?;
        succeeded(result, doing)?;
        Ok(Elapsed { wall: start.elapsed(), device: commands.timings()?.total })
    }
}

struct Codec<'a> {
    library: &'a PyroWave,
    encoder: Handle,
    decoder: Handle,
    source: Planes,
    decoded: Planes,
    commands: Commands,
    budget: usize,
    bytes: Vec<u8>,
}

impl Codec<'_> {
    /// Hands the last frame from the encoder to the decoder, and returns its size.
    fn pass_on(&mut self) -> Result<usize, Error> {
        let api = &self.library.api;
        let mut count = 0;
        // SAFETY: the encoder's work has ended, and each array has the length that the library is told.
        unsafe {
            succeeded(
                (api.count_packets)(self.encoder, PACKET_BYTES, &mut count),
                "count packets",
            )?;
            let mut packets: Vec<Packet> = vec![[0; 2]; count];
            let (bytes, room) = (self.bytes.as_mut_ptr(), self.bytes.len());
            let cut = (api.packetise)(
                self.encoder,
                packets.as_mut_ptr(),
                PACKET_BYTES,
                &mut count,
                bytes,
                room,
            );
            succeeded(cut, "cut packets")?;
            for &[offset, size] in &packets[..count] {
                let packet = &self.bytes[offset..][..size];
                succeeded((api.push_packet)(self.decoder, packet.as_ptr(), size), "take a packet")?;
            }
            Ok(packets[..count].iter().map(|[_, size]| size).sum())
        }
    }
}

impl TimedCodec for Codec<'_> {
    fn round_trip(&mut self, picture: &Picture) -> Result<RoundTrip, Error> {
        let (library, api) = (self.library, &self.library.api);
        self.source.upload(picture, &mut self.commands)?;
        // SAFETY: the images are of the encoder's size, in the layout that the views name.
        let encode = || unsafe {
            (api.encode)(self.encoder, null(), null(), &self.source.views(), &self.budget)
        };
        let encode = library.time(&mut self.commands, "encode", encode)?;
        let bytes = self.pass_on()?;
        // SAFETY: the same holds for the decoder.
        let decode =
            || unsafe { (api.decode)(self.decoder, null(), null(), &self.decoded.views()) };
        Ok(RoundTrip { encode, decode: library.time(&mut self.commands, "decode", decode)?, bytes })
    }

    fn decoded(&mut self) -> Result<Picture, Error> {
        self.decoded.download(&mut self.commands)
    }
}

impl Drop for Codec<'_> {
    fn drop(&mut self) {
        let api = &self.library.api;
        for (destroy, handle) in
            [(api.destroy_encoder, self.encoder), (api.destroy_decoder, self.decoder)]
        {
            if !handle.is_null() {
                // SAFETY: the library made it, and its work has ended.
                unsafe { destroy(handle) };
            }
        }
    }
}
