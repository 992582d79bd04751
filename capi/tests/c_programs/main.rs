//! C programs, built through pkg-config against the library as it is installed.
#![cfg(all(target_os = "linux", feature = "vulkan"))]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const SHARED: [&str; 2] =
    ["libondine.so", concat!("libondine.so.", env!("CARGO_PKG_VERSION_MAJOR"))];

/// A prefix that holds the header, the pkg-config file and one kind of library.
struct Prefix(TempDir);

impl Prefix {
    fn with(libraries: &[&str]) -> Self {
        let prefix = Self(TempDir::new().unwrap());
        fs::create_dir_all(prefix.path("lib/pkgconfig")).unwrap();
        fs::copy(format!("{CRATE}/ondine.pc"), prefix.path("lib/pkgconfig/ondine.pc")).unwrap();
        symlink(format!("{CRATE}/include"), prefix.path("include")).unwrap();
        // Cargo leaves the libraries beside the test.
        let built = std::env::current_exe().unwrap().with_file_name(libraries[0]);
        libraries.iter().for_each(|name| symlink(&built, prefix.path("lib").join(name)).unwrap());
        prefix
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn pkg_config(&self, words: &str) -> String {
        let mut command = Command::new("pkg-config");
        output(command.args(words.split(' ')).env("PKG_CONFIG_PATH", self.path("lib/pkgconfig")))
    }

    /// Builds a program with every warning an error, and gives the command that runs it.
    fn build(&self, source: &str, packages: &str) -> Command {
        let flags = self.pkg_config(&format!("--cflags --libs {packages}"));
        output(
            Command::new("cc")
                .args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-o"])
                .arg(self.path("program"))
                .arg(Path::new(CRATE).join(source))
                .args(flags.split_whitespace()),
        );
        let mut command = Command::new(self.path("program"));
        command.env("LD_LIBRARY_PATH", self.path("lib"));
        command
    }
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (out, errors) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {}\n{out}{errors}", output.status);
    out.into_owned()
}

#[test]
fn the_header_is_what_the_source_generates() {
    let config = cbindgen::Config::from_file(format!("{CRATE}/cbindgen.toml")).unwrap();
    let builder =
        cbindgen::Builder::new().with_config(config).with_src(format!("{CRATE}/src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    let header = format!("{CRATE}/include/ondine.h");
    if std::env::var_os("ONDINE_UPDATE_HEADER").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    assert!(fs::read(header).unwrap() == generated, "run again with ONDINE_UPDATE_HEADER=1");
}

#[test]
fn the_header_is_also_cpp() {
    let mut command = Command::new("c++");
    command
        .args("-x c++ -fsyntax-only -pedantic -Wall -Werror -include vulkan/vulkan.h".split(' '));
    assert_eq!(output(command.arg(format!("{CRATE}/include/ondine.h"))), "");
}

#[test]
fn the_example_round_trips_a_frame_with_either_library() {
    for (libraries, packages) in [(&SHARED[..], "ondine"), (&["libondine.a"], "--static ondine")] {
        let prefix = Prefix::with(libraries);
        let printed = output(&mut prefix.build("../examples/round_trip.c", packages));
        let version = prefix.pkg_config("--modversion ondine");
        assert!(printed.starts_with(&format!("Ondine {} on ", version.trim())), "{printed}");
    }
}

#[test]
fn memory_works_in_every_mode_and_misuse_gives_a_status() {
    let prefix = Prefix::with(&SHARED);
    assert_eq!(output(&mut prefix.build("tests/c_programs/memory.c", "ondine")), "passed\n");
}

#[test]
fn images_work_on_the_callers_device_and_the_validation_layer_is_silent() {
    let prefix = Prefix::with(&SHARED);
    let mut program = prefix.build("tests/c_programs/images.c", "ondine vulkan");
    // The layer writes its complaints to standard output.
    program.env("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT");
    assert_eq!(output(&mut program), "passed\n");
}
