//! The codec on both back ends, in the program and in the C library.

use std::path::Path;

use ondine_tests::{Run, Sandbox};

use super::{Display, REPOSITORY, Wine};

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn the_conformance_streams_decode_to_their_hashes() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 64, 64);
    let wine = Wine::on(&sandbox, &display);
    let folder = Path::new(REPOSITORY).join("codec/tests/conformance");
    let hashes = std::fs::read_to_string(folder.join("hashes.txt")).unwrap();
    let names: Vec<_> = hashes.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert!(names.len() >= 30);
    let program = wine.compile("tests/wine/conformance.c", "-londine");
    for backend in ["cpu", "gpu"] {
        let printed = wine.command(&program, backend).args(&names).current_dir(&folder).succeeds();
        assert_eq!(printed.text().replace('\r', ""), hashes, "on the {backend}");
    }
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn both_back_ends_are_exact() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 64, 64);
    let wine = Wine::on(&sandbox, &display);
    for backend in ["cpu", "gpu"] {
        let report =
            wine.ondine(&format!("bench exactness --json --backend {backend}")).succeeds().json();
        assert!(report["device"].as_str().unwrap().to_lowercase().contains(backend), "{report}");
        let checks = report["checks"].as_array().unwrap();
        let is_exact =
            |check: &serde_json::Value| check["same_bytes"] == true && check["same_pixels"] == true;
        assert!(!checks.is_empty() && checks.iter().all(is_exact), "{report}");
    }
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn c_programs_use_the_dll_through_either_import_library() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 64, 64);
    let wine = Wine::on(&sandbox, &display);
    for library in ["-l:libondine.dll.a", "-l:ondine.lib"] {
        let example = wine.compile("examples/round_trip.c", library);
        assert!(wine.command(example, "").succeeds().text().starts_with("Ondine "));
    }
    let every_mode = wine.compile("capi/tests/c_programs/memory.c", "-londine");
    assert_eq!(wine.command(every_mode, "").succeeds().text(), "passed\r\n");
    wine.command(wine.compile("tests/wine/unload.c", ""), "").succeeds();
}
