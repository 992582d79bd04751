//! A program, together with every process that it starts. On Windows a job object holds them.

#![expect(unsafe_code, reason = "calls Windows")]

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use ondine_stream::AppFailure;
use windows::Win32::Foundation::{ERROR_ELEVATION_REQUIRED, HANDLE, HWND, LPARAM, WPARAM};
use windows::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};
use windows::Win32::UI::WindowsAndMessaging::{
    EnumWindows, GetWindowThreadProcessId, IsWindowVisible, PostMessageW, WM_CLOSE,
};
use windows::core::{BOOL, Owned, Result};

pub struct ProcessGroup {
    leader: Child,
    /// Closing it leaves the processes running.
    job: OwnedHandle,
    is_killed: bool,
}

impl ProcessGroup {
    /// Starts the program that `command` names first, with the rest as its arguments and no shell.
    ///
    /// It does not share the host's console, so Ctrl-C and a closed terminal spare it.
    pub fn spawn(command: &[String]) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        // Games look for their files in the current folder, which Explorer makes the program's own.
        if let Some(folder) =
            Path::new(program).parent().filter(|it| it.is_absolute() && it.is_dir())
        {
            command.current_dir(folder);
        }
        let job = create_job()?;
        // It waits until it is in the job, so that none of the processes that it starts is missed.
        let leader = command
            .args(arguments)
            .creation_flags((CREATE_SUSPENDED | CREATE_NO_WINDOW).0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| match error.raw_os_error() {
                Some(code) if code as u32 == ERROR_ELEVATION_REQUIRED.0 => {
                    io::Error::new(io::ErrorKind::PermissionDenied, error)
                }
                _ => error,
            })?;
        let mut group = Self { leader, job, is_killed: false };
        // SAFETY: the group owns both handles.
        unsafe { AssignProcessToJobObject(raw(&group.job), raw(&group.leader)) }
            .and_then(|()| resume(group.leader.id()))
            .inspect_err(|_| group.kill())?;
        Ok(group)
    }

    /// How the first process ended, if it has.
    pub fn leader_exit(&mut self) -> Option<std::result::Result<(), AppFailure>> {
        let status = self.leader.try_wait().unwrap_or(Some(Default::default()))?;
        Some(
            status
                .code()
                .filter(|&code| code != 0)
                .map_or(Ok(()), |it| Err(AppFailure::Exited(it))),
        )
    }

    /// Whether no process is left. Killed ones count as gone.
    pub fn has_ended(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (buffer, size) = ((&raw mut counts).cast(), size_of_val(&counts) as u32);
        let (job, kind) = (Some(raw(&self.job)), JobObjectBasicAccountingInformation);
        // SAFETY: the buffer is of the kind and the size that are given with it.
        _ = unsafe { QueryInformationJobObject(job, kind, buffer, size, None) };
        self.is_killed || counts.ActiveProcesses == 0
    }

    /// Asks every process to end, as the button that closes its windows would.
    pub fn terminate(&self) {
        let mut list = ProcessList { _assigned: 0, listed: 0, ids: [0; _] };
        let (size, list) = (size_of_val(&list) as u32, &raw mut list);
        let (job, kind) = (Some(raw(&self.job)), JobObjectBasicProcessIdList);
        // SAFETY: the list is of the kind and the size that are given with it, and outlives both calls.
        unsafe {
            _ = QueryInformationJobObject(job, kind, list.cast(), size, None);
            _ = EnumWindows(Some(close_if_listed), LPARAM(list as isize));
        }
    }

    pub fn kill(&mut self) {
        // SAFETY: the group owns the handle.
        _ = unsafe { TerminateJobObject(raw(&self.job), 1) };
        self.leader.kill().ok();
        self.is_killed = true;
    }
}

fn raw(owner: &impl AsRawHandle) -> HANDLE {
    HANDLE(owner.as_raw_handle())
}

fn create_job() -> Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    // Some launchers ask to start their game outside any job, and would fail if that were forbidden.
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (buffer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
    // SAFETY: the handle is new, and the buffer is of the kind and the size that are given with it.
    unsafe {
        let job = OwnedHandle::from_raw_handle(CreateJobObjectW(None, None)?.0);
        SetInformationJobObject(raw(&job), JobObjectExtendedLimitInformation, buffer, size)?;
        Ok(job)
    }
}

/// Lets a process run that was started suspended. The standard library does not give out its thread.
fn resume(process: u32) -> Result<()> {
    let mut entry =
        THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: the handles are new, and the entry states its size.
    unsafe {
        let threads = Owned::new(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)?);
        Thread32First(*threads, &mut entry)?;
        while entry.th32OwnerProcessID != process {
            Thread32Next(*threads, &mut entry)?;
        }
        ResumeThread(*Owned::new(OpenThread(THREAD_SUSPEND_RESUME, false, entry.th32ThreadID)?));
    }
    Ok(())
}

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for more processes than an app has.
#[repr(C)]
struct ProcessList {
    _assigned: u32,
    listed: u32,
    ids: [usize; 1024],
}

/// # Safety
///
/// `list` points to a [`ProcessList`].
unsafe extern "system" fn close_if_listed(window: HWND, list: LPARAM) -> BOOL {
    let mut process = 0;
    // SAFETY: the caller vouches for the list. If the window has gone meanwhile, the calls fail.
    unsafe {
        let list = &*(list.0 as *const ProcessList);
        GetWindowThreadProcessId(window, Some(&mut process));
        let is_listed =
            list.ids.iter().take(list.listed as usize).any(|&id| id == process as usize);
        if is_listed && IsWindowVisible(window).as_bool() {
            _ = PostMessageW(Some(window), WM_CLOSE, WPARAM(0), LPARAM(0));
        }
    }
    true.into()
}
