//! What every command shares.

use std::process::Stdio;

use ondine_tests::{Run, Sandbox};

#[test]
fn completions_and_manual_pages_name_the_options() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.ondine(&format!("completions {shell}")).succeeds().text();
        assert!(script.contains("backend"), "{shell}");
    }
    assert!(sandbox.ondine("man").succeeds().text().contains(".TH ondine 1"));
    sandbox.ondine("man --dir pages").succeeds();
    assert!(sandbox.path("pages/ondine-completions.1").exists());
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = Sandbox::new();
    let mut command = sandbox.ondine("completions bash");
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(141), &b""[..]));
}

#[test]
fn a_usage_error_spells_out_control_characters() {
    let message = Sandbox::new().ondine("info a.mkv").arg("b\x1b[2J").fails();
    assert!(message.contains("b\\u{1b}[2J"), "{message:?}");
}
