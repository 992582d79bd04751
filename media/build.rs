//! Tells the code which FFmpeg it is built against.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for version in ["ffmpeg_6_0", "ffmpeg_6_1"] {
        println!("cargo::rustc-check-cfg=cfg({version})");
        let found = std::env::var(format!("DEP_FFMPEG_{}", version.to_uppercase()));
        if found.is_ok_and(|found| found == "true") {
            println!("cargo::rustc-cfg={version}");
        }
    }
}
