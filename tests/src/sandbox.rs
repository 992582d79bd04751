//! A temporary folder that programs run in.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Run;

/// A test's own working folder and configuration, removed when dropped.
pub struct Sandbox {
    folder: tempfile::TempDir,
    has_vulkan: bool,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// An empty folder.
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), has_vulkan: true }
    }

    /// The same, in which programs find no Vulkan driver. Loading those takes half the time of a small job.
    pub fn without_vulkan() -> Self {
        Self { has_vulkan: false, ..Self::new() }
    }

    /// The path of `name` in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The bytes of the file `name`.
    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Makes the file `name`.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// `program`, to run in the folder with `words` split at white space, and with no display.
    pub fn command(&self, program: impl AsRef<Path>, words: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(words.split_whitespace()).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("XDG_CONFIG_HOME", self.path(".config"));
        command.env("XDG_CACHE_HOME", self.path(".cache"));
        // Compiling the shaders takes lavapipe seconds, so all tests share what it has compiled.
        command.env("MESA_SHADER_CACHE_DIR", Self::binary().with_file_name("mesa-cache"));
        // The user's own sound server, message bus and speakers stay out of it.
        command
            .env("XDG_RUNTIME_DIR", self.folder.path())
            .env("XDG_STATE_HOME", self.path(".state"));
        command
            .env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", self.path("bus").display()));
        command.env_remove("PIPEWIRE_RUNTIME_DIR").env("ALSA_CONFIG_PATH", "/dev/null");
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        if !self.has_vulkan {
            command.env("VK_ICD_FILENAMES", "none").env_remove("VK_DRIVER_FILES");
        }
        command
    }

    /// The binary under test.
    pub fn binary() -> PathBuf {
        let path = std::env::var_os("CARGO_BIN_EXE_ondine");
        path.expect("run the tests through cargo, which builds the binary").into()
    }

    /// `ondine`, as [`Sandbox::command`] prepares it.
    pub fn ondine(&self, words: &str) -> Command {
        self.command(Self::binary(), words)
    }

    /// Runs `ffmpeg`, which must succeed, and returns its standard output.
    #[track_caller]
    pub fn ffmpeg(&self, words: &str) -> Vec<u8> {
        self.command("ffmpeg", &format!("-v error -nostdin -y {words}")).succeeds().stdout
    }

    /// Runs `ffprobe`, which must succeed, and returns its JSON.
    #[track_caller]
    pub fn ffprobe(&self, words: &str) -> serde_json::Value {
        self.command("ffprobe", &format!("-v error -of json {words}")).succeeds().json()
    }
}
