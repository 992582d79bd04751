//! Files of each format version, which every later release must open whole. They never change.

use ondine_tests::{Run, Sandbox};
use serde_json::json;

use super::packets;

#[test]
fn pieces_of_version_1_join_and_decode() {
    let sandbox = Sandbox::new();
    sandbox.write("first.mkv", include_bytes!("../../stored/1/first.mkv"));
    sandbox.write("second.mkv", include_bytes!("../../stored/1/second.mkv"));
    sandbox.ondine("join second.mkv first.mkv -o whole.mkv").succeeds();

    let times = |streams| {
        Vec::from_iter(packets(&sandbox, "whole.mkv", streams).iter().map(|packet| packet.seconds))
    };
    assert_eq!(times("v"), [0.0, 0.033, 0.067, 0.1]);
    assert_eq!(times("a"), [-0.128, 0.0, 0.128]);
    let info = sandbox.ondine("info whole.mkv --json").succeeds().json();
    assert_eq!((&info["rotation"], &info["tags"]["title"]), (&json!(90), &json!("Lap")));
    assert_eq!(info["chapters"], json!([{"start": 0.0, "title": "Grid"}]));

    let y4m = sandbox.ondine("decode whole.mkv -o -").succeeds().stdout;
    let header =
        "YUV4MPEG2 W48 H32 F30000:1001 Ip A4:3 C420mpeg2 XCOLORRANGE=LIMITED XH273=1,1,1,0\n";
    assert_eq!(y4m.strip_prefix(header.as_bytes()).map(crc32fast::hash), Some(0x05b4_b50f));
}

#[test]
fn predicted_frames_of_version_2_decode() {
    let sandbox = Sandbox::new();
    sandbox.write("predicted.mkv", include_bytes!("../../stored/2/predicted.mkv"));
    let info = sandbox.ondine("info predicted.mkv --json").succeeds().json();
    assert_eq!((&info["frames"], &info["keyframes"]), (&json!(8), &json!(2)));
    let y4m = sandbox.ondine("decode predicted.mkv -o -").succeeds().stdout;
    let header = y4m.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    assert_eq!(crc32fast::hash(&y4m[header..]), 0xc1c5_6cce);
}
