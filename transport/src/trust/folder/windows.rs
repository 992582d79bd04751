//! Files and folders that are private by their access control lists.
//!
//! Each is given its list by the call that creates it, so nobody else can ever have opened it. The list
//! names only the user, and is protected from inheriting the entries of the folder above.

#![allow(unsafe_code, reason = "the standard library cannot give a file an access control list")]

use std::{
    fs::{self, File},
    io,
    os::windows::io::FromRawHandle,
    path::Path,
    thread,
    time::Duration,
};

use tempfile::NamedTempFile;
use windows::{
    Win32::{
        Foundation::{
            ERROR_ACCESS_DENIED, ERROR_NOT_SUPPORTED, ERROR_SHARING_VIOLATION, GENERIC_READ,
            GENERIC_WRITE, HANDLE, HLOCAL, WIN32_ERROR,
        },
        Security::{
            Authorization::{
                ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
                GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT,
            },
            DACL_SECURITY_INFORMATION, GetSecurityDescriptorControl, GetTokenInformation,
            PROTECTED_DACL_SECURITY_INFORMATION, PSECURITY_DESCRIPTOR, SE_DACL_PROTECTED,
            SECURITY_ATTRIBUTES, SetFileSecurityW, TOKEN_QUERY, TOKEN_USER, TokenUser,
        },
        Storage::FileSystem::{
            CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL,
            FILE_CREATION_DISPOSITION, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE,
            OPEN_ALWAYS,
        },
        System::Threading::{GetCurrentProcess, OpenProcessToken},
    },
    core::{HSTRING, Owned, PWSTR},
};

/// A virus scanner or an indexer holds a new file open for a moment, and Windows will not rename it
/// meanwhile. These make a second of patience.
const RENAME_RETRIES: u32 = 50;
const RENAME_PAUSE: Duration = Duration::from_millis(20);

pub fn create_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let path = std::path::absolute(path)?;
    fs::create_dir_all(path.parent().ok_or(io::ErrorKind::NotFound)?)?;
    // Whatever is made inside it inherits the entry.
    let descriptor = Descriptor::private("OICI")?;
    // SAFETY: the descriptor outlives the call.
    match unsafe { CreateDirectoryW(&long_name(&path)?, Some(&descriptor.attributes())) } {
        // Another process may have made it meanwhile.
        Err(error) if !path.is_dir() => Err(io_error(error)),
        _ => Ok(()),
    }
}

pub fn open_or_create(path: &Path) -> io::Result<File> {
    open(path, OPEN_ALWAYS)
}

pub fn create_temporary(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(folder, |path| open(path, CREATE_NEW))
}

pub fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    let mut temporary = file.into_temp_path();
    let is_held = |error: &io::Error| {
        is_code(error, ERROR_ACCESS_DENIED) || is_code(error, ERROR_SHARING_VIOLATION)
    };
    let mut retries = 0..RENAME_RETRIES;
    // Unlike tempfile's own renaming, this can replace a file that another process is reading.
    while let Err(error) = fs::rename(&temporary, path) {
        if !is_held(&error) || retries.next().is_none() {
            return Err(error);
        }
        thread::sleep(RENAME_PAUSE);
    }
    temporary.disable_cleanup(true);
    Ok(())
}

/// A copied file inherits its list from its new folder. A list that is protected was set on purpose,
/// and is left as it is.
pub fn keep_private(path: &Path) -> io::Result<()> {
    let name = long_name(path)?;
    let kept = Descriptor::of_file(&name).and_then(|present| {
        if present.is_protected()? {
            return Ok(());
        }
        let private = Descriptor::private("")?;
        let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
        // SAFETY: the descriptor outlives the call.
        unsafe { SetFileSecurityW(&name, parts, private.pointer()) }.ok().map_err(io_error)
    });
    // FAT has no lists.
    kept.or_else(|error| if is_code(&error, ERROR_NOT_SUPPORTED) { Ok(()) } else { Err(error) })
}

fn open(path: &Path, disposition: FILE_CREATION_DISPOSITION) -> io::Result<File> {
    let (name, descriptor) = (long_name(path)?, Descriptor::private("")?);
    let access = (GENERIC_READ | GENERIC_WRITE).0;
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    let security = descriptor.attributes();
    // SAFETY: the descriptor outlives the call, and the handle is new.
    unsafe {
        CreateFileW(
            &name,
            access,
            sharing,
            Some(&security),
            disposition,
            FILE_ATTRIBUTE_NORMAL,
            None,
        )
        .map(|handle| File::from_raw_handle(handle.0))
        .map_err(io_error)
    }
}

/// `path` in the form that is not limited to 260 characters. Its folder must exist.
fn long_name(path: &Path) -> io::Result<HSTRING> {
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    // Some virtual drives cannot give that form.
    Ok(folder.canonicalize().unwrap_or(folder.into()).join(name).as_path().into())
}

/// A security descriptor that Windows allocated.
struct Descriptor(Owned<HLOCAL>);

impl Descriptor {
    /// One that gives this user all access and nobody else any. `inheritance` is in the letters of
    /// Windows' security descriptor definition language.
    fn private(inheritance: &str) -> io::Result<Self> {
        let user = current_user().map_err(io_error)?;
        let text = HSTRING::from(format!("D:P(A;{inheritance};FA;;;{user})"));
        let mut made = PSECURITY_DESCRIPTOR::default();
        // SAFETY: on success the descriptor is ours to free.
        unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                &text,
                SDDL_REVISION_1,
                &mut made,
                None,
            )
            .map_err(io_error)?;
            Ok(Self(Owned::new(HLOCAL(made.0))))
        }
    }

    fn of_file(name: &HSTRING) -> io::Result<Self> {
        let (parts, mut found) = (DACL_SECURITY_INFORMATION, PSECURITY_DESCRIPTOR::default());
        // SAFETY: on success the descriptor is ours to free.
        unsafe {
            GetNamedSecurityInfoW(name, SE_FILE_OBJECT, parts, None, None, None, None, &mut found)
                .ok()
                .map_err(io_error)?;
            Ok(Self(Owned::new(HLOCAL(found.0))))
        }
    }

    fn is_protected(&self) -> io::Result<bool> {
        let (mut control, mut revision) = (0, 0);
        // SAFETY: the descriptor is valid.
        unsafe { GetSecurityDescriptorControl(self.pointer(), &mut control, &mut revision) }
            .map_err(io_error)?;
        Ok(control & SE_DACL_PROTECTED.0 != 0)
    }

    fn pointer(&self) -> PSECURITY_DESCRIPTOR {
        PSECURITY_DESCRIPTOR((*self.0).0)
    }

    fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.pointer().0,
            bInheritHandle: false.into(),
        }
    }
}

/// The security identifier of this process's user, as text. A file's owner would not do, since for
/// an elevated process that is the group of administrators.
fn current_user() -> windows::core::Result<String> {
    // This is aligned for a `TOKEN_USER`, with room behind it for the longest identifier, of 68 bytes.
    let mut buffer = [0usize; 32];
    let (mut token, mut length, mut text) = (HANDLE::default(), 0, PWSTR::null());
    // SAFETY: Windows fills the buffer with a `TOKEN_USER` that points into the buffer. The token and
    // the text are ours to free.
    unsafe {
        OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token)?;
        let token = Owned::new(token);
        let (size, start) = (size_of_val(&buffer) as u32, buffer.as_mut_ptr());
        GetTokenInformation(*token, TokenUser, Some(start.cast()), size, &mut length)?;
        ConvertSidToStringSidW((*start.cast::<TOKEN_USER>()).User.Sid, &mut text)?;
        let _owned = Owned::new(HLOCAL(text.0.cast()));
        Ok(String::from_utf16_lossy(text.as_wide()))
    }
}

/// The crate's own conversion keeps the HRESULT, for which `io::Error` knows no kind.
fn io_error(error: windows::core::Error) -> io::Error {
    match WIN32_ERROR::from_error(&error) {
        Some(code) => io::Error::from_raw_os_error(code.0 as i32),
        None => error.into(),
    }
}

fn is_code(error: &io::Error, code: WIN32_ERROR) -> bool {
    error.raw_os_error() == Some(code.0 as i32)
}
