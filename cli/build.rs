//! Puts the browser player into the binary, as `scripts/build-page` builds it from today's sources.
//! For Windows it also puts in the manifest, the icon and the version.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

const PAGE: &str = "web/dist";
/// The checksums of the sources that the page was built from, as `sha256sum` writes them.
const SOURCES: &str = "web/dist/.sources";
/// Cargo leaves this file in the copies of repositories that it keeps for itself.
const CARGO_CHECKOUT_MARK: &str = ".cargo-ok";
const WINDOWS_RESOURCES: &str = "packaging/windows";
/// What the main thread has on Linux. MinGW's default is a quarter of it.
const WINDOWS_STACK_BYTES: usize = 8 << 20;

fn main() -> io::Result<()> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let root = variable("CARGO_MANIFEST_DIR").join("..");
    watch(&root.join(PAGE));
    if env::var("TARGET").is_ok_and(|target| target == "x86_64-pc-windows-gnu") {
        link_resources(&root.join(WINDOWS_RESOURCES), &variable("OUT_DIR").join("resources.o"));
        println!("cargo::rustc-link-arg-bins=-Wl,--stack,{WINDOWS_STACK_BYTES}");
    }

    let mut list = String::new();
    if env::var_os("CARGO_FEATURE_STREAMING").is_some() && has_current_page(&root) {
        let files = fs::read_dir(root.join(PAGE))?.map(|entry| Ok(entry?.path()));
        let mut files = files.collect::<io::Result<Vec<_>>>()?;
        files.sort();
        for path in files {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !name.starts_with('.') {
                list += &format!("({name:?}, include_bytes!({path:?})),");
            }
        }
    }
    fs::write(variable("OUT_DIR").join("page.rs"), format!("&[{list}]"))
}

fn link_resources(folder: &Path, object: &Path) {
    watch(folder);
    let mut windres =
        Command::new(if cfg!(windows) { "windres" } else { "x86_64-w64-mingw32-windres" });
    for part in ["MAJOR", "MINOR", "PATCH"] {
        let number = env::var(format!("CARGO_PKG_VERSION_{part}")).expect("cargo sets it");
        windres.arg(format!("-D{part}={number}"));
    }
    windres.args(["ondine.rc", "--output"]).arg(object).current_dir(folder);
    assert!(succeeds(&mut windres), "{windres:?} failed; scripts/windows installs it with MinGW");
    println!("cargo::rustc-link-arg-bins={}", object.display());
}

/// Whether there is a page that matches its sources. A release build makes one if need be. Other builds would
/// be slowed too much by that.
fn has_current_page(root: &Path) -> bool {
    let was_built = root.join(SOURCES).exists();
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    // Making the page writes into the source and may fetch a part of Rust, which `cargo install --git` must not.
    let may_build = is_release && !root.join(CARGO_CHECKOUT_MARK).exists();
    let is_current = was_built && sources_match(root) || may_build && build_page(root);
    if !is_current && (was_built || may_build) {
        let cause = if may_build { "it could not be built" } else { "its sources have changed" };
        println!(
            "cargo::warning=the browser player, which only `ondine host --web` needs, is left out \
             because {cause}; run scripts/build-page and build again"
        );
    }
    let sums = fs::read_to_string(root.join(SOURCES)).unwrap_or_default();
    let sources = sums.lines().filter_map(|line| Some(root.join(line.split_once("  ")?.1)));
    sources.filter(|source| source.exists()).for_each(|source| watch(&source));
    is_current
}

fn sources_match(root: &Path) -> bool {
    succeeds(Command::new("sha256sum").args(["--check", "--status", SOURCES]).current_dir(root))
}

fn build_page(root: &Path) -> bool {
    let mut script = Command::new(root.join("scripts/build-page"));
    // These describe the native build, and would mislead the build scripts of the page's crates.
    const NATIVE: [&str; 3] = ["CARGO_CFG_", "CARGO_FEATURE_", "RUSTC_WORKSPACE_WRAPPER"];
    for (name, _) in env::vars_os() {
        if NATIVE.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            script.env_remove(name);
        }
    }
    succeeds(&mut script)
}

fn succeeds(command: &mut Command) -> bool {
    // Cargo takes instructions from this script's standard output.
    command.stdout(Stdio::null()).status().is_ok_and(|status| status.success())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
