//! Only a job that succeeds replaces a file, and none is lost to the job that uses it.

use ondine_tests::{Run, Sandbox};

use super::{assert_mentions, pattern, shell, y4m};

const OLD: &[u8] = b"an older file";

/// Makes `in.y4m` and `coded.mkv` of ten frames, and copies that are cut and damaged.
fn sources() -> Sandbox {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(10));
    sandbox.write("cut.y4m", &y4m(10)[..y4m(4).len() + 99]);
    sandbox.ondine("encode in.y4m -o coded.mkv --lossless").succeeds();
    let mut coded = sandbox.read("coded.mkv");
    let middle = coded.len() / 2;
    sandbox.write("cut.mkv", &coded[..middle]);
    coded[middle] ^= 1;
    sandbox.write("damaged.mkv", coded);
    sandbox
}

#[test]
fn a_failed_job_replaces_nothing_and_says_where_its_work_is() {
    let sandbox = sources();
    for (command, old) in [
        ("encode - <cut.y4m -o", "a.mkv"),
        ("encode cut.y4m -o", "b.pwv"),
        ("encode damaged.mkv -o", "c.mkv"),
        ("decode cut.mkv -o", "d.y4m"),
        ("decode damaged.mkv -o", "e.mkv"),
        ("join damaged.mkv -o", "f.mkv"),
        ("compare in.y4m cut.y4m --plot", "g.svg"),
        ("play cut.mkv --headless --record", "h.y4m"),
        ("play cut.y4m --headless --record", "i.mkv"),
        ("play cut.y4m --headless --stats", "j.json"),
    ] {
        sandbox.write(old, OLD);
        let message = shell(&sandbox, &format!("ondine {command} {old} --force")).fails();
        assert_eq!(sandbox.read(old), OLD, "{command}");
        let partial = old.replace('.', ".partial.");
        assert_mentions(&message, &partial);
        assert!(sandbox.read(&partial).len() > 100, "{command}");
    }
    assert!(sandbox.read("d.partial.y4m") == y4m(4));
}

#[test]
fn a_full_disk_replaces_nothing() {
    let sandbox = sources();
    for (blocks, command, old) in [
        (20, "play in.y4m --headless --force --record a.y4m", "a.y4m"),
        (1, "compare in.y4m coded.mkv --force --plot b.svg >/dev/null", "b.svg"),
        (99, "compare in.y4m coded.mkv --force --plot c.svg >/dev/full", "c.svg"),
        (1, "man --dir .", "ondine-encode.1"),
    ] {
        sandbox.write(old, OLD);
        shell(&sandbox, &format!("ulimit -f {blocks}; ondine {command}")).fails();
        assert_eq!(sandbox.read(old), OLD, "{command}");
    }
    assert!(sandbox.read("a.partial.y4m").starts_with(&y4m(1)));
    assert!(!sandbox.path("b.partial.svg").exists());
}

#[test]
fn numbered_images_are_replaced_all_together_or_not_at_all() {
    let sandbox = sources();
    let names = || {
        let files = sandbox.path("shots").read_dir().unwrap();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
        names.sort();
        names
    };
    std::fs::create_dir(sandbox.path("shots")).unwrap();
    sandbox.write("shots/1.png", OLD);
    let message = sandbox.ondine("decode cut.mkv -o shots/%d.png --force").fails();
    assert_mentions(&message, "shots/%d.partial.png");
    assert_eq!(sandbox.read("shots/1.png"), OLD);
    assert_eq!(
        names(),
        ["1.partial.png", "1.png", "2.partial.png", "3.partial.png", "4.partial.png"]
    );

    sandbox.ondine("decode coded.mkv -o shots/%d.png --force").succeeds();
    assert_eq!(sandbox.read("shots/1.png"), sandbox.read("shots/1.partial.png"));
    assert_eq!(names().len(), 4 + 10);
}

#[test]
fn no_input_is_an_output_however_it_is_reached() {
    let sandbox = sources();
    std::fs::create_dir(sandbox.path("shots")).unwrap();
    let outputs = "one.mkv two.mkv shots/%d.png -f hls list.m3u8 -f dash list.mpd";
    sandbox.ffmpeg(&format!("{} {outputs}", pattern("10", 0.2)));
    sandbox.write("list.ffconcat", "ffconcat version 1.0\r\nfile one.mkv\r\n  file 'two.mkv'\r\n");
    sandbox.write("nested.txt", "ffconcat version 1.0\nfile list.ffconcat\n");
    sandbox.write("early.txt", "ffconcat version 1.0\nfile one.mkv\nfile later.mkv\n");
    let links = "ln shots/2.png image.mkv; ln -s shots/1.png image.svg; ln list0.ts segment.mkv;
        ln chunk-stream0-00001.m4s chunk.mkv; ln -s coded.mkv 3.png";
    shell(&sandbox, links).succeeds();
    for (command, input) in [
        ("encode list.ffconcat -o ./two.mkv -f", "two.mkv"),
        ("encode nested.txt -o one.mkv -f", "one.mkv"),
        ("encode list.m3u8 -o segment.mkv -f", "segment.mkv"),
        ("encode list.mpd -o chunk.mkv -f", "chunk.mkv"),
        ("encode shots -o image.mkv -f", "image.mkv"),
        ("encode shots/%d.png -o image.mkv -f", "image.mkv"),
        ("compare shots shots --plot image.svg -f", "image.svg"),
        ("play shots/ --headless --stats shots/1.png --force", "shots/1.png"),
        ("play list.ffconcat --headless --record one.mkv --force", "one.mkv"),
        ("decode coded.mkv -o %d.png -f", "coded.mkv"),
        ("decode - -o coded.mkv -f <coded.mkv", "coded.mkv"),
        ("decode coded.mkv -o - >>coded.mkv", "coded.mkv"),
        ("encode - -o - <in.y4m 1<>in.y4m", "in.y4m"),
    ] {
        let before = sandbox.read(input);
        assert_mentions(&shell(&sandbox, &format!("ondine {command}")).fails(), "also the input");
        assert!(sandbox.read(input) == before, "{command}");
    }
    sandbox.ondine("encode early.txt -o later.mkv").fails();
    assert!(!sandbox.path("later.mkv").exists());
    sandbox.ondine("encode list.ffconcat -o both.mkv").succeeds();
}

#[test]
fn no_two_outputs_are_one_file() {
    let sandbox = sources();
    sandbox.write("old.y4m", OLD);
    shell(&sandbox, "ln old.y4m hard.json; ln -s new.y4m soft.json").succeeds();
    for command in [
        "play in.y4m --headless --record new.y4m --stats ./new.y4m",
        "play in.y4m --headless --record new.y4m --stats soft.json",
        "play in.y4m --headless --record old.y4m --stats hard.json",
        "play in.y4m --headless --record old.y4m --stats old.partial.y4m",
        "play in.y4m --headless --record - --stats old.y4m >>old.y4m",
        "compare in.y4m in.y4m --plot both.svg >both.svg",
    ] {
        let message = shell(&sandbox, &format!("ondine {command} --force")).fails();
        assert_mentions(&message, "are the same file");
        assert!(sandbox.read("old.y4m") == OLD && !sandbox.path("new.y4m").exists(), "{command}");
    }
    sandbox.ondine("play in.y4m --headless --record /dev/null --stats /dev/null").succeeds();
}

#[test]
fn a_recording_outlives_figures_that_cannot_be_written() {
    let sandbox = sources();
    let message = sandbox.ondine("play in.y4m --headless --record a.y4m --stats /dev/full").fails();
    assert_mentions(&message, "No space left");
    assert_mentions(&message, "a.y4m");
    assert!(sandbox.read("a.y4m").starts_with(&y4m(1)));
}
