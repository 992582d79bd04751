//! Gathering PyroWave packets into frames.

use std::mem::MaybeUninit;

use ondine_codec::pyrowave::Assembler;

use crate::format::{OndineBytes, OndineParameters, parameters_of};
use crate::pointer::{elements, need, slot};
use crate::status::{OndineStatus, destroy, guard};

/// Gathers a PyroWave stream's packets, which may be lost, repeated or out of order.
pub struct OndineAssembler {
    assembler: Assembler,
}

/// Makes an assembler.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_assembler_create(
    parameters: Option<&OndineParameters>,
    assembler: Option<&mut MaybeUninit<Option<Box<OndineAssembler>>>>,
) -> OndineStatus {
    guard(|| {
        let out = slot(assembler, "assembler")?;
        let assembler = Assembler::new(&parameters_of(parameters)?);
        *out = Some(Box::new(OndineAssembler { assembler }));
        Ok(())
    })
}

/// Takes in a packet, and says whether a frame is now whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_assembler_push(
    assembler: Option<&mut OndineAssembler>,
    data: *const u8,
    size: usize,
    whole: Option<&mut MaybeUninit<bool>>,
) -> OndineStatus {
    guard(|| {
        let whole = need(whole, "whole")?.write(false);
        let assembler = &mut need(assembler, "assembler")?.assembler;
        // SAFETY: the caller vouches for the bytes.
        let pushed = assembler.push(unsafe { elements(data, size, "data") }?);
        *whole = assembler.is_whole();
        Ok(pushed?)
    })
}

/// The whole frame, to decode, or else what there is of one, to salvage. It lasts until the assembler is
/// next used.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_assembler_frame(
    assembler: Option<&OndineAssembler>,
    frame: Option<&mut MaybeUninit<OndineBytes>>,
) -> OndineStatus {
    guard(|| {
        need(frame, "frame")?.write(need(assembler, "assembler")?.assembler.frame().into());
        Ok(())
    })
}

/// Forgets every packet. Call it when a frame's time is up and it is not whole.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_assembler_clear(assembler: Option<&mut OndineAssembler>) -> OndineStatus {
    guard(|| need(assembler, "assembler").map(|assembler| assembler.assembler.clear()))
}

/// Frees an assembler.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_assembler_destroy(assembler: Option<Box<OndineAssembler>>) {
    destroy(assembler);
}
