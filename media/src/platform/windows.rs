//! Files and pipes on Windows.

#![allow(unsafe_code, reason = "the standard library tells neither a file's identity nor its type")]

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, sync_channel};

use windows::Win32::Foundation::HANDLE;
use windows::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetFileSecurityW, PSECURITY_DESCRIPTOR, SetFileSecurityW,
};
use windows::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ID_INFO, FILE_TYPE_DISK, FileIdInfo,
    GetFileInformationByHandle, GetFileInformationByHandleEx, GetFileType,
};
use windows::core::HSTRING;

/// The most that one read takes from a pipe, whose buffer is seldom larger.
const CHUNK_BYTES: usize = 64 << 10;
/// How many reads the thread may be ahead, so that a pipe's small buffer does not make it take turns.
const CHUNKS_AHEAD: usize = 16;
/// An access control list has a 16-bit size, and its descriptor adds a small header.
const MAX_DESCRIPTOR_BYTES: usize = 65 << 10;

/// What all the names of one file share, in any case of letters. Pipes, consoles and `NUL` have none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FileId {
    volume: u64,
    file: u128,
}

impl FileId {
    /// It asks for no access, so it works on a file that another program holds.
    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of_file(&File::options().access_mode(0).open(path).ok()?)
    }

    pub fn of_file(file: &File) -> Option<Self> {
        if !is_regular(file) {
            return None;
        }
        // ReFS needs all 128 bits of the newer call, which FAT does not answer.
        let mut long = FILE_ID_INFO::default();
        let (start, size) = ((&raw mut long).cast(), size_of::<FILE_ID_INFO>() as u32);
        // SAFETY: the file is open, and the structure is the one that this class fills.
        if unsafe { GetFileInformationByHandleEx(handle(file), FileIdInfo, start, size) }.is_ok() {
            let file = u128::from_le_bytes(long.FileId.Identifier);
            return Some(Self { volume: long.VolumeSerialNumber, file });
        }
        let mut short = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the file is open.
        unsafe { GetFileInformationByHandle(handle(file), &mut short) }.ok()?;
        let file = u128::from(short.nFileIndexHigh) << 32 | u128::from(short.nFileIndexLow);
        Some(Self { volume: short.dwVolumeSerialNumber.into(), file })
    }

    /// The identity of a standard stream that has been redirected to a file.
    pub fn of_regular(file: &File) -> Option<Self> {
        Self::of_file(file)
    }
}

/// Whether `file` is neither a pipe, a device nor a folder. Its metadata alone calls a pipe a file.
pub fn is_regular(file: &File) -> bool {
    // SAFETY: the file is open.
    let kind = unsafe { GetFileType(handle(file)) };
    kind == FILE_TYPE_DISK && file.metadata().is_ok_and(|file| file.is_file())
}

/// Returns a standard stream as a file. This avoids Rust's line buffer, which would search every
/// frame for newlines.
pub fn unbuffered(stream: &impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

/// Lets the same users read the file `new` as can read `old`.
pub fn copy_permissions(old: &Path, new: &Path) -> io::Result<()> {
    // The full form of a name is not limited to 260 characters.
    let name = |path: &Path| HSTRING::from(path.canonicalize().as_deref().unwrap_or(path));
    let (old, new, parts) = (name(old), name(new), DACL_SECURITY_INFORMATION);
    let mut buffer = vec![0u32; MAX_DESCRIPTOR_BYTES / size_of::<u32>()];
    let (descriptor, mut needed) = (PSECURITY_DESCRIPTOR(buffer.as_mut_ptr().cast()), 0);
    // SAFETY: the buffer has the stated size, and holds a descriptor once the first call succeeds.
    unsafe {
        GetFileSecurityW(&old, parts.0, Some(descriptor), MAX_DESCRIPTOR_BYTES as u32, &mut needed)
            .ok()?;
        Ok(SetFileSecurityW(&new, parts, descriptor).ok()?)
    }
}

thread_local! {
    /// Windows' number for why this thread's last failed write failed.
    static WRITE_ERROR: Cell<Option<i32>> = const { Cell::new(None) };
}

/// Remembers why a write failed. On its way through FFmpeg, any error of Windows becomes `EIO`, so a
/// full disk could not be told from a closed pipe.
pub fn note_write_error(error: &io::Error) {
    WRITE_ERROR.set(error.raw_os_error());
}

/// The error for a value of the C library's `errno`, whose numbers are not Windows' own. It is `None`
/// for those that no caller tells apart.
#[cfg(feature = "ffmpeg")]
pub fn errno_error(errno: i32) -> Option<io::Error> {
    use ffmpeg_next::error::{EACCES, EIO, ENOENT};
    match errno {
        EIO => WRITE_ERROR.get().map(io::Error::from_raw_os_error),
        ENOENT => Some(io::ErrorKind::NotFound.into()),
        EACCES => Some(io::ErrorKind::PermissionDenied.into()),
        _ => None,
    }
}

/// Reads a pipe, which counts as ended if it has no data once `stop` is set.
///
/// Windows cannot wait on an anonymous pipe with a timeout, so a thread reads it. That thread is
/// abandoned if the pipe has stalled.
pub struct PipeReader {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    stop: Arc<AtomicBool>,
}

impl PipeReader {
    pub fn new(mut file: File, stop: Arc<AtomicBool>) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let chunk = file.read(&mut buffer).map(|count| buffer[..count].to_vec());
                let is_last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
                if sender.send(chunk).is_err() || is_last {
                    return;
                }
            }
        })?;
        Ok(Self { chunks, chunk: Cursor::default(), stop })
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64
            && let Some(chunk) = crate::stop::receive(&self.chunks, &self.stop)
        {
            self.chunk = Cursor::new(chunk?);
        }
        self.chunk.read(buffer)
    }
}

fn handle(file: &File) -> HANDLE {
    HANDLE(file.as_raw_handle())
}
