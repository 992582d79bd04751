//! A program, together with every process that it starts.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use ondine_stream::AppFailure;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

pub struct ProcessGroup {
    leader: Child,
    is_killed: bool,
}

impl ProcessGroup {
    /// Starts the program that `command` names first, with the rest as its arguments and no shell.
    ///
    /// It shares neither the host's group nor its output, so Ctrl-C and a closed terminal spare it.
    pub fn spawn(command: &[String]) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let leader = Command::new(program)
            .args(arguments)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { leader, is_killed: false })
    }

    /// How the first process ended, if it has. Asking also reaps it.
    pub fn leader_exit(&mut self) -> Option<Result<(), AppFailure>> {
        // Waiting fails only if the system has reaped it, because the host inherited an ignored SIGCHLD.
        let status = self.leader.try_wait().unwrap_or(Some(Default::default()))?;
        Some(match (status.code(), status.signal()) {
            (Some(0), _) => Ok(()),
            (Some(code), _) => Err(AppFailure::Exited(code)),
            (None, signal) => Err(AppFailure::Killed(signal.unwrap_or_default() as u8)),
        })
    }

    /// Whether no process is left. Killed ones count as gone, whether or not init has reaped them.
    pub fn has_ended(&self) -> bool {
        self.is_killed || test_kill_process_group(self.id()).is_err()
    }

    /// Asks every process to end. One that is stopped must go on first, to hear that.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        // The leader is free to have left its own group.
        self.leader.kill().ok();
        self.is_killed = true;
    }

    /// This fails only if the processes have ended already or become another user's.
    fn signal(&self, signal: Signal) {
        kill_process_group(self.id(), signal).ok();
    }

    /// The kernel gives this number to no other process for as long as the group has a member.
    fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }
}
