//! The Windows build, under Wine. `scripts/test-windows` builds it and runs these tests.

mod capture;
mod codec;
mod files;
mod host;
mod player;
mod process;

use std::path::{Path, PathBuf};
use std::process::Command;

use ondine_tests::{Run, Sandbox};

use super::display::Display;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A Windows machine of a test's own. Dropping it ends every program on it.
pub struct Wine<'a> {
    sandbox: &'a Sandbox,
    display: Option<&'a Display>,
}

impl<'a> Wine<'a> {
    /// One with no screen, and so with no Vulkan.
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, display: None }.boot("env", "")
    }

    /// One whose screen is `display`.
    pub fn on(sandbox: &'a Sandbox, display: &'a Display) -> Self {
        Self { sandbox, display: Some(display) }.boot("env", "")
    }

    /// The same with no network, if this user can make a namespace. Wine's server makes every socket.
    pub fn offline_on(sandbox: &'a Sandbox, display: &'a Display) -> Option<Self> {
        let isolated = "--map-current-user --net";
        if !sandbox.command("unshare", isolated).arg("true").start().wait().status.success() {
            ondine_tests::skip("this user cannot make network namespaces");
            return None;
        }
        Some(Self { sandbox, display: Some(display) }.boot("unshare", isolated))
    }

    /// The folder that holds `ondine.exe` and `ondine.dll`.
    pub fn build_folder() -> PathBuf {
        let folder = std::env::var_os("ONDINE_WINDOWS_BUILD");
        folder.expect("run these tests with scripts/test-windows").into()
    }

    /// `ondine.exe`, as [`Sandbox::command`] prepares a program. The signal `INT` is its Ctrl-C.
    pub fn ondine(&self, words: &str) -> Command {
        self.command(Self::build_folder().join("ondine.exe"), words)
    }

    /// Any Windows program: one of Wine's by its name, or a file by its Linux path.
    pub fn command(&self, program: impl AsRef<Path>, words: &str) -> Command {
        let mut command = self.tool("wine", "");
        command.arg(program.as_ref()).args(words.split_whitespace());
        command
    }

    /// Builds the C file `source`, which is named from the repository's root, and returns the
    /// program's path. The linker looks in the build's folder for the libraries that `words` name.
    pub fn compile(&self, source: &str, words: &str) -> PathBuf {
        let source = Path::new(REPOSITORY).join(source);
        let program = self.sandbox.path(source.with_extension("exe").file_name().unwrap());
        let mut compiler = self.sandbox.command("x86_64-w64-mingw32-gcc", "-Wall -Wextra -Werror");
        compiler.arg(format!("-I{REPOSITORY}/capi/include")).arg("-L").arg(Self::build_folder());
        compiler.arg(source).arg("-o").arg(&program).args(words.split_whitespace()).succeeds();
        program
    }

    /// The Linux path of `%LOCALAPPDATA%`.
    pub fn local_app_data(&self) -> PathBuf {
        let user = self.sandbox.command("id", "-un").succeeds().text();
        self.sandbox.path("wine/drive_c/users").join(user.trim()).join("AppData/Local")
    }

    /// The server runs through the program `wrapper`, which gets `words`.
    fn boot(self, wrapper: &str, words: &str) -> Self {
        self.sandbox.command(format!("{REPOSITORY}/scripts/wine-prefix"), "wine").succeeds();
        // The server would otherwise stop between two programs, and start its services again.
        self.tool(wrapper, words).args(["wineserver", "--persistent"]).succeeds();
        self
    }

    fn tool(&self, name: &str, words: &str) -> Command {
        let mut command = self.sandbox.command(name, words);
        command.env("WINEPREFIX", self.sandbox.path("wine")).env("WINEPATH", Self::build_folder());
        command.env("WINEDEBUG", std::env::var_os("WINEDEBUG").unwrap_or("-all".into()));
        // A crash must end the program, and not open a debugger.
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=");
        // Wine reads arguments and file names in the locale's encoding.
        command.env("LC_ALL", "C.UTF-8");
        command.envs(self.display.map(|display| ("DISPLAY", &display.name)));
        command
    }
}

impl Drop for Wine<'_> {
    fn drop(&mut self) {
        for words in ["--kill", "--wait"] {
            self.tool("wineserver", words).start().wait();
        }
    }
}
