//! Compiles each pass in `glsl/` with `glslc`, into an array of words that the library includes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=glsl");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for entry in fs::read_dir("glsl")? {
        let source = entry?.path();
        let Some(name) = source.file_name().filter(|_| source.extension() == Some("comp".as_ref()))
        else {
            continue;
        };
        let target = folder.join(name);
        compile(&source, &[], &target.with_extension("in"))?;
        if cfg!(feature = "emulation") && fs::read_to_string(&source)?.contains("lanes.glsl") {
            compile(&source, &["-DEMULATE"], &target.with_extension("emulated.in"))?;
        }
    }
    Ok(())
}

fn compile(source: &Path, defines: &[&str], target: &Path) -> std::io::Result<()> {
    let output = Command::new("glslc")
        .args(["--target-env=vulkan1.2", "-O", "-Werror", "-mfmt=num", "-o", "-"])
        .args(defines)
        .arg(source)
        .output()
        .expect("the shaders are compiled by glslc; install the package glslc or shaderc");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs::write(target, [b"[", &output.stdout[..], b"]"].concat())
}
