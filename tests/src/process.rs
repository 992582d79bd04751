//! Running programs, bounded in time, and never leaving one behind.

use std::fs::File;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// Long enough for a heavily loaded machine. Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(5);

/// Polls until `find` gives a value, for what has no event.
#[track_caller]
pub fn eventually<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(POLL);
    }
}

/// Ways to run a [`Command`] in a test.
pub trait Run {
    /// Starts the program, with its output captured.
    fn start(&mut self) -> Running;

    /// Runs the program, which must succeed.
    #[track_caller]
    fn succeeds(&mut self) -> Finished {
        let finished = self.start().wait();
        assert!(finished.status.success(), "{finished:?}");
        finished
    }

    /// Runs `ondine`, which must fail with one message and no panic, and returns the message.
    #[track_caller]
    fn fails(&mut self) -> String {
        self.start().wait().error()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let child = self.spawn().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        Running { child, command: format!("{self:?}"), stdout, stderr }
    }
}

/// A running program. Dropping it kills the program.
pub struct Running {
    /// The process.
    pub child: Child,
    command: String,
    stdout: File,
    stderr: File,
}

impl Running {
    /// All that the program has written so far: standard output, then standard error.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&[contents(&self.stdout), contents(&self.stderr)].concat()).into()
    }

    /// The bytes of its standard output so far.
    pub fn stdout(&self) -> Vec<u8> {
        contents(&self.stdout)
    }

    /// Waits until `ready` gives a value. The program must not end first.
    #[track_caller]
    pub fn wait_until<T>(&mut self, mut ready: impl FnMut(&mut Self) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let ended = self.child.try_wait().unwrap().is_some();
            if let Some(value) = ready(self) {
                return value;
            }
            let waiting = !ended && Instant::now() < deadline;
            assert!(waiting, "waited in vain for {}:\n{}", self.command, self.output());
            std::thread::sleep(POLL);
        }
    }

    /// Waits for a whole line of output that contains `text`, and returns it.
    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) -> String {
        self.wait_until(|running| {
            let output = running.output();
            let mut lines = output.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
            lines.find(|line| line.contains(text)).map(String::from)
        })
    }

    /// Sends a signal, such as `INT` or `KILL`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        Command::new("sh").args(["-c", &kill]).succeeds();
    }

    /// Waits for the program to end.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let status = self.wait_until(|running| running.child.try_wait().unwrap());
        let stderr = String::from_utf8_lossy(&contents(&self.stderr)).into();
        Finished { command: self.command.clone(), status, stdout: contents(&self.stdout), stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail harmlessly when the program has already been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Reads without moving the offset, which the program shares.
fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, 0).unwrap();
    // This does move it, but only to the end, where the program is writing.
    #[cfg(windows)]
    std::os::windows::fs::FileExt::seek_read(file, &mut bytes, 0).unwrap();
    bytes
}

/// What a program left.
pub struct Finished {
    command: String,
    /// How it ended.
    pub status: ExitStatus,
    /// Its results.
    pub stdout: Vec<u8>,
    /// Its logs.
    pub stderr: String,
}

impl Finished {
    /// Standard output as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    /// Standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The one error message of a run that failed without a panic or a signal.
    #[track_caller]
    pub fn error(&self) -> String {
        assert!(matches!(self.status.code(), Some(1 | 2)), "{self:?}");
        assert!(!self.stderr.contains("panicked"), "{self:?}");
        let errors: Vec<_> = self.stderr.lines().filter(|line| line.starts_with("error")).collect();
        assert_eq!(errors.len(), 1, "{self:?}");
        errors[0].into()
    }
}

impl std::fmt::Debug for Finished {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} ended with {}:\n{}", self.command, self.status, self.stderr)
    }
}
