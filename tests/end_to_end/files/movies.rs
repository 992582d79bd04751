//! `decode` to MP4 and QuickTime: the pictures, their times and the file as a whole.

use ondine_tests::{Run, Sandbox};
use serde_json::Value;

use super::{
    assert_mentions, convert_all, fields, packets, pattern, psnr, shell, streams, tone, y4m,
};

const COLOUR: &str = "color_range color_space color_primaries color_transfer";

/// Makes the lossless Ondine file `in.mkv` of what FFmpeg makes with `options`.
fn encode(sandbox: &Sandbox, options: &str) {
    sandbox.ffmpeg(&format!("{options} source.mkv"));
    sandbox.ondine("encode source.mkv -o in.mkv --lossless --force").succeeds();
}

/// Decodes `in.mkv`, and returns the log.
fn export(sandbox: &Sandbox, output: &str) -> String {
    sandbox.ondine(&format!("decode in.mkv --force -o {output}")).succeeds().stderr
}

/// The data of the first box of that `kind`, and what follows it.
fn after_box<'a>(file: &'a [u8], kind: &str) -> &'a [u8] {
    &file[file.windows(4).position(|name| name == kind.as_bytes()).expect(kind) + 4..]
}

#[test]
fn every_kind_of_source_keeps_its_colours_and_states_them() {
    let sandbox = Sandbox::without_vulkan();
    let bt709 = "scale=out_color_matrix=bt709:out_range";
    let tagged = "-colorspace bt709 -color_primaries bt709";
    let (h264, hevc) = ("avc1 High yuv420p", "hvc1 Main 10 yuv420p10le");
    let (hq, full) = ("apch HQ yuv422p10le", "ap4h 4444 yuv444p12le");
    let cases = [
        ("yuv420p".to_owned(), format!("{h264} tv"), hq, "smpte170m bt709 bt709"),
        (
            format!("yuv420p -vf {bt709}=pc {tagged} -color_range pc -color_trc iec61966-2-1"),
            "avc1 High yuvj420p pc".into(),
            hq,
            "bt709 bt709 iec61966-2-1",
        ),
        (
            format!("yuv444p12 -vf {bt709}=tv {tagged}"),
            format!("{hevc} tv"),
            full,
            "bt709 bt709 bt709",
        ),
        ("bgr0".into(), format!("{h264} tv"), full, "bt709 bt709 iec61966-2-1"),
        ("gbrp10".into(), format!("{hevc} tv"), full, "bt709 bt709 iec61966-2-1"),
        ("gray".into(), "avc1 High yuvj420p pc".into(), hq, "bt709 bt709 bt709"),
    ];
    let flat = "-f lavfi -i color=0xd02878:size=32x32:duration=0.04,format=rgb24";
    let files = Vec::from_iter(
        (0..cases.len()).map(|n| ["mkv", "mp4", "mov"].map(|kind| format!("{n}.{kind}"))),
    );
    let sources = cases
        .iter()
        .zip(&files)
        .map(|((source, ..), [file, ..])| format!("-c:v ffv1 -pix_fmt {source} {file}"));
    sandbox.ffmpeg(&format!("{flat} {}", Vec::from_iter(sources).join(" ")));
    for ((_, mp4, mov, colour), [source, movies @ ..]) in cases.iter().zip(&files) {
        sandbox.ondine(&format!("encode {source} -o in.mkv --lossless --force")).succeeds();
        for (file, kind) in movies.iter().zip([mp4.clone(), format!("{mov} tv")]) {
            export(&sandbox, file);
            let names = format!("codec_tag_string profile pix_fmt {COLOUR}");
            assert_eq!(fields(&streams(&sandbox, file)[0], &names), format!("{kind} {colour}"));
        }
    }
    // These are the first pictures as FFmpeg shows them by their tags.
    let rgb = "-frames:v 1 -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo";
    let pictures =
        convert_all(&sandbox, files.iter().flatten().map(|file| (&**file, "v", rgb.into())));
    for ([expected, movies @ ..], (source, ..)) in pictures.as_chunks::<3>().0.iter().zip(&cases) {
        for (shown, kind) in movies.iter().zip(["mp4", "mov"]) {
            let worst = shown.iter().zip(expected).map(|(a, b)| a.abs_diff(*b)).max().unwrap();
            assert!(worst <= 2, "{source} in {kind}: {:?} for {:?}", &shown[..3], &expected[..3]);
        }
    }
}

#[test]
fn hdr_is_stated_in_the_video_and_in_the_container() {
    let sandbox = Sandbox::without_vulkan();
    let levels = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=1000,400";
    let tags = "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -chroma_sample_location topleft";
    let x265 = format!("-pix_fmt yuv420p10 -c:v libx265 -x265-params log-level=none:{levels}");
    encode(&sandbox, &format!("{} {tags} {x265}", pattern("10", 0.1)));
    let log = export(&sandbox, "out.mp4");
    assert_eq!(log.lines().count(), 1, "{log}");
    export(&sandbox, "out.mov");
    sandbox.ffmpeg("-i out.mp4 -c copy bare.hevc");
    let check_levels = |entry: &Value| {
        let mut list = entry["side_data_list"].as_array().unwrap().clone();
        list.retain(|data| !data["red_x"].is_null() || !data["max_content"].is_null());
        list.sort_by_key(|data| data["red_x"].is_null());
        let display =
            fields(&list[0], "red_x green_y blue_x white_point_x min_luminance max_luminance");
        let expected = "34000/50000 34500/50000 7500/50000 15635/50000 50/10000 10000000/10000";
        assert_eq!(display, expected);
        assert_eq!(fields(&list[1], "max_content max_average"), "1000 400");
    };
    let frame = &sandbox.ffprobe("-show_frames bare.hevc")["frames"][0];
    assert_eq!(
        fields(frame, &format!("{COLOUR} chroma_location")),
        "tv bt2020nc bt2020 smpte2084 topleft"
    );
    check_levels(frame);
    for (file, kind) in [("out.mp4", b"nclx"), ("out.mov", b"nclc")] {
        check_levels(&streams(&sandbox, file)[0]);
        let stated = [kind, &[0, 9, 0, 16, 0, 9][..]].concat();
        assert!(after_box(&sandbox.read(file), "colr").starts_with(&stated), "{file}");
    }
    assert_mentions(&export(&sandbox, "out.mp4 --codec h264"), "10 bits become 8");
    assert_eq!(streams(&sandbox, "out.mp4")[0]["codec_name"], "h264");
}

#[test]
fn the_default_is_clean_and_starts_fast_and_a_higher_crf_is_smaller() {
    let sandbox = Sandbox::without_vulkan();
    encode(&sandbox, &format!("{} -c:v ffv1", pattern("30", 0.3)));
    for file in ["out.mp4", "out.mov"] {
        let log = export(&sandbox, file);
        assert_eq!(log.lines().count(), 1, "{log}");
    }
    let luma = |file| (file, "v", "-vf format=yuv420p,extractplanes=y -f rawvideo".into());
    let samples = convert_all(&sandbox, ["source.mkv", "out.mp4", "out.mov"].map(luma));
    assert!(samples[1..].iter().all(|movie| psnr(movie, &samples[0]) > 38.0));
    let file = sandbox.read("out.mp4");
    let media = after_box(after_box(&file, "moov"), "mdat");
    let stated = u32::from_be_bytes(*file[file.len() - media.len() - 8..].first_chunk().unwrap());
    assert_eq!(stated as usize, 8 + media.len());
    export(&sandbox, "small.mp4 --crf 35");
    assert!(sandbox.read("small.mp4").len() < file.len() * 2 / 3);
}

#[test]
fn odd_sizes_pixel_aspect_and_rotation_are_kept() {
    let sandbox = Sandbox::without_vulkan();
    let shape = "-vf format=yuv444p,crop=45:27,setsar=4/3 -metadata:s:v ROTATE=90";
    encode(&sandbox, &format!("{} {shape} -c:v ffv1", pattern("10", 0.1)));
    assert_mentions(&export(&sandbox, "out.mp4"), "repeated up to 46x28");
    export(&sandbox, "out.mov");
    for (file, size) in [("out.mp4", "46 28"), ("out.mov", "45 27")] {
        let names = "width height sample_aspect_ratio side_data_list/0/rotation";
        assert_eq!(fields(&streams(&sandbox, file)[0], names), format!("{size} 4:3 -90"));
    }
    let luma = |(file, crop)| {
        (file, "v", format!("-vf format=yuv444p,crop={crop} -pix_fmt gray -f rawvideo"))
    };
    let whole = ["source.mkv", "out.mp4", "out.mov"].map(|file| (file, "45:27:0:0"));
    let last_rows = [("source.mkv", "45:1:0:26"), ("out.mp4", "45:1:0:27")];
    let parts = convert_all(&sandbox, whole.into_iter().chain(last_rows).map(luma));
    assert!(parts[1..3].iter().all(|movie| psnr(movie, &parts[0]) > 35.0));
    assert!(psnr(&parts[4], &parts[3]) > 30.0);
}

#[test]
fn fields_keep_their_order_and_their_own_colours() {
    let sandbox = Sandbox::without_vulkan();
    let stripes = "format=yuv422p,geq=128:64+128*mod(Y\\,2):128,setfield=bff";
    encode(&sandbox, &format!("{} -vf {stripes} -c:v ffv1", pattern("25", 0.08)));
    for file in ["out.mp4", "out.mov"] {
        export(&sandbox, file);
        let frame = &sandbox.ffprobe(&format!("-show_frames {file}"))["frames"][0];
        assert_eq!(fields(frame, "interlaced_frame top_field_first"), "1 0", "{file}");
    }
    let planes = sandbox.ffmpeg("-i out.mp4 -frames:v 1 -f rawvideo -");
    let blue = [10, 11].map(|row| planes[96 * 64 + 48 * row]);
    assert!(blue[0].abs_diff(64) < 4 && blue[1].abs_diff(192) < 4, "{blue:?}");
}

#[test]
fn a_picture_of_another_shape_gets_bars() {
    let sandbox = Sandbox::without_vulkan();
    sandbox
        .ffmpeg("-f lavfi -i color=white:size=64x32 -frames:v 1 1.png -frames:v 1 -s 16x16 2.png");
    sandbox.ondine("encode %d.png -o in.mkv").succeeds();
    for file in ["out.mp4", "out.mov"] {
        assert_mentions(&export(&sandbox, file), "changes at frame 1");
        let frames = sandbox.ffmpeg(&format!("-i {file} -pix_fmt gray -f rawvideo -"));
        let row = frames[64 * (32 + 16)..][..64].iter().map(|&sample| sample > 128);
        assert!(row.eq((0..64).map(|x| (16..48).contains(&x))), "{file}");
    }
}

/// The duration of each frame in the track's own ticks, and those ticks.
fn durations(sandbox: &Sandbox, file: &str) -> (Vec<u64>, String) {
    let listing = sandbox.ffprobe(&format!("-select_streams v -show_packets -show_streams {file}"));
    let mut times =
        Vec::from_iter(listing["packets"].as_array().unwrap().iter().map(|it| &it["pts"]));
    times.push(&listing["streams"][0]["duration_ts"]);
    assert_eq!(times[0], 0);
    let durations = times.array_windows().map(|[a, b]| b.as_u64().unwrap() - a.as_u64().unwrap());
    (durations.collect(), fields(&listing["streams"][0], "time_base"))
}

#[test]
fn a_steady_rate_is_exact_and_a_still_stretch_keeps_its_length() {
    let sandbox = Sandbox::without_vulkan();
    encode(&sandbox, &format!("{} -s 16x16 -c:v ffv1", pattern("60000/1001", 0.5)));
    for (file, span, frames) in
        [("out.mp4", "", 30), ("out.mov", "--start 0.11 --duration 0.2", 12)]
    {
        export(&sandbox, &format!("{file} {span}"));
        assert_eq!(durations(&sandbox, file), (vec![1001; frames], "1/60000".into()));
    }

    let stills = "-vf setpts=(N+6000*gte(N\\,1)+90*gte(N\\,4))/60/TB -vsync passthrough";
    encode(&sandbox, &format!("{} {stills} -s 16x16 -c:v ffv1", pattern("60", 0.1)));
    export(&sandbox, "out.mp4");
    assert_eq!(durations(&sandbox, "out.mp4").0, [6_001_000, 1000, 1000, 91_000, 1000, 1000]);
    export(&sandbox, "out.mp4 --duration 5");
    assert_eq!(durations(&sandbox, "out.mp4").0, [300_000]);
    // The picture of the still stretch shows from the start of the span.
    export(&sandbox, "out.mp4 --start 99.5 --duration 1");
    assert_eq!(durations(&sandbox, "out.mp4").0, [31_000, 1000, 1000, 27_000]);
}

#[test]
fn tracks_chapters_and_tags_are_kept_and_the_rest_is_named() {
    let sandbox = Sandbox::without_vulkan();
    let chapter = |start, end, title| {
        format!("[CHAPTER]\nTIMEBASE=1/10\nSTART={start}\nEND={end}\ntitle={title}\n")
    };
    sandbox.write(
        "notes",
        format!(";FFMETADATA1\ntitle=Rüde\n{}{}", chapter(0, 4, "Grid"), chapter(4, 10, "Lap")),
    );
    let cues =
        "1\n00:00:00,200 --> 00:00:00,400\n<i>Prêt</i>\n\n2\n00:00:00,600 --> 00:00:00,900\nGo\n\n";
    sandbox.write("words.srt", cues);
    sandbox.write("font.ttf", "a font");
    sandbox.ffmpeg(&format!("{} cover.png", pattern("1", 1.0)));
    let inputs = format!("{} {} -i words.srt -i notes", pattern("10", 1.0), tone(440, 1.0));
    let maps = "-map 0 -map 1 -map 1 -map 2 -map_metadata 3 -c:v ffv1 -c:a flac -c:s srt";
    let tags = "-metadata:s:a:1 title=Voice -metadata:s:a:1 language=fre -metadata:s:s language=jpn -disposition:a:0 0 -disposition:a:1 default";
    let files = "-attach font.ttf -metadata:s:t:0 mimetype=font/ttf -attach cover.png -metadata:s:t:1 mimetype=image/png";
    encode(&sandbox, &format!("{inputs} {maps} {tags} {files}"));
    for (file, sound, french) in [("out.mp4", "aac", "fre"), ("out.mov", "pcm_s16le", "fra")] {
        let log = export(&sandbox, file);
        assert_mentions(&log, "not keeping the attachment font.ttf");
        let listing = sandbox.ffprobe(&format!("-show_streams -show_format -show_chapters {file}"));
        let track = |index: usize, names| fields(&listing["streams"][index], names);
        assert_eq!(track(1, "codec_name disposition/default"), format!("{sound} 0"));
        let voice = track(2, "tags/handler_name tags/language disposition/default");
        assert_eq!(voice, format!("Voice {french} 1"));
        assert_eq!(track(3, "codec_name tags/language"), "mov_text jpn");
        assert_eq!(listing["format"]["tags"]["title"], "Rüde");
        let last = fields(&listing["chapters"][1], "start_time end_time tags/title");
        assert_eq!(last, "0.400000 1.000000 Lap");
        let words = String::from_utf8(sandbox.ffmpeg(&format!("-i {file} -f srt -"))).unwrap();
        assert_eq!(words, cues);
    }
    assert!(
        sandbox.ffmpeg("-i out.mp4 -map v:1 -c copy -f rawvideo -") == sandbox.read("cover.png")
    );

    encode(
        &sandbox,
        &format!("{} -c:v ffv1 -metadata title=Lap -metadata TRACK_NAME=Monza", pattern("10", 0.1)),
    );
    export(&sandbox, "out.mp4");
    let tags = &sandbox.ffprobe("-show_format out.mp4")["format"]["tags"];
    assert_eq!(fields(tags, "title TRACK_NAME"), "Lap Monza");
}

/// Checks that `file` decodes with no error, and has as many frames as `message` says.
#[track_caller]
fn check_holds_first_frames(sandbox: &Sandbox, file: &str, message: &str) {
    let log = sandbox
        .command("ffmpeg", &format!("-v error -xerror -i {file} -f null -"))
        .succeeds()
        .stderr;
    assert_eq!(log, "");
    assert_mentions(message, &format!(" {} frames", packets(sandbox, file, "v").len()));
    assert_mentions(message, file);
}

#[test]
fn a_full_disk_a_signal_or_a_cut_input_leaves_a_movie_that_plays() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(120));
    sandbox.ondine("encode in.y4m -o in.mkv --lossless --fps 10").succeeds();
    let coded = sandbox.read("in.mkv");
    sandbox.write("cut.mkv", &coded[..coded.len() / 8]);
    for kind in ["mp4", "mov"] {
        sandbox.write(&format!("old.{kind}"), "an older file");
        let capped = format!("ulimit -f 60; ondine decode in.mkv -o old.{kind} --force");
        let message = shell(&sandbox, &capped).fails();
        assert_mentions(&message, "File too large");
        check_holds_first_frames(&sandbox, &format!("old.partial.{kind}"), &message);
        assert_eq!(sandbox.read(&format!("old.{kind}")), b"an older file");
    }
    shell(&sandbox, "ulimit -f 1; ondine decode in.mkv -o none.mp4").fails();
    assert!(!sandbox.path("none.mp4").exists());
    check_holds_first_frames(
        &sandbox,
        "cut.mp4",
        &sandbox.ondine("decode cut.mkv -o cut.mp4").fails(),
    );

    let mut running =
        sandbox.ondine("decode - -o stopped.mp4").stdin(std::process::Stdio::piped()).start();
    let input = running.child.stdin.as_mut().unwrap();
    std::io::Write::write_all(input, &coded[..coded.len() - 9000]).unwrap();
    running.wait_until(|_| {
        sandbox.path("stopped.mp4").metadata().ok().filter(|file| file.len() > 4096)
    });
    running.signal("INT");
    let finished = running.wait();
    assert_eq!(finished.status.code(), Some(130));
    check_holds_first_frames(&sandbox, "stopped.mp4", &finished.stderr);
}

#[test]
fn options_that_do_not_fit_the_output_are_refused() {
    let sandbox = Sandbox::without_vulkan();
    shell(&sandbox, "mkfifo pipe.mp4; mkdir folder.mp4").succeeds();
    for (options, cure) in [
        ("out.mov --crf 20", "leave out --crf"),
        ("out.mkv --codec hevc", "go in .mp4"),
        ("out.mp4 --format matroska", "leave out --format"),
        ("pipe.mp4", "--format matroska"),
    ] {
        assert_mentions(&sandbox.ondine(&format!("decode in.mkv -o {options}")).fails(), cure);
    }
    sandbox.write("in.y4m", y4m(1));
    sandbox.ondine("encode in.y4m -o in.mkv").succeeds();
    assert_mentions(&sandbox.ondine("decode in.mkv -o folder.mp4").fails(), "Is a directory");
}
