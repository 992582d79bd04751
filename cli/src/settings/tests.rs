use std::ffi::OsString;

use tempfile::TempDir;

use super::*;

fn folder_with(bytes: impl AsRef<[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("settings.toml"), bytes).unwrap();
    folder
}

/// The command line after the settings have been added to it, or the message of their mistake.
fn applied(settings: impl AsRef<[u8]>, line: &str) -> Result<String, String> {
    let cli = crate::definition();
    let words: Vec<_> = ["ondine"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
    let given = cli.clone().try_get_matches_from(&words).unwrap();
    let folder = folder_with(settings);
    let words = apply(&cli, words, &given, folder.path()).map_err(|error| error.to_string())?;
    Ok(words[1..].join(" ".as_ref()).into_string().unwrap())
}

#[test]
fn the_command_line_wins() {
    let settings = "[host]\nbitrate = '50M'\nfps = 59.94\nchroma = 420\nview_only = true\nloop = false\n\
                    [play]\nsurround = true\nbackend = 'cpu'";
    for (line, expected) in [
        ("host", "host --bitrate=50M --fps=59.94 --chroma=420 --view-only"),
        ("host --fps 30 --no-view-only", "host --fps 30 --no-view-only --bitrate=50M --chroma=420"),
        ("play den --mute", "play den --mute --backend=cpu"),
        ("--backend gpu play -- -odd.mkv", "--backend gpu play --surround -- -odd.mkv"),
        ("peers", "peers"),
    ] {
        assert_eq!(applied(settings, line).as_deref(), Ok(expected));
    }
}

#[test]
fn a_file_saved_on_windows_gives_the_same() {
    let text = "\u{feff}# Zoë's\r\n[host]\r\nmonitor = \"écran\"\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(applied(bytes, "host").as_deref(), Ok("host --monitor=écran"));
    }
    let latin = applied(b"[host]\r\nmonitor = '\xe9cran'", "host").unwrap_err();
    assert!(latin.ends_with("line 2: this is not UTF-8; save the file as UTF-8"), "{latin}");
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (command, lines, expected) in [
        ("host", "bitrate = 50M", "line 3: "),
        ("host", "bitrate = 50", "line 3: bitrate cannot be \"50\": that is under a kilobit"),
        ("host --fps 1", "\nfps = 'fast'", "line 4: fps cannot be \"fast\""),
        ("host", "chroma = 411", "line 3: chroma cannot be \"411\": give one of 420, 422, 444"),
        ("host", "bitrat = '5M'", "line 3: \"bitrat\" is not an option of `ondine host`"),
        ("host", "pin = '482913'", "line 3: pin can be given only on the command line"),
        ("host", "fps = [60]", "line 3: fps takes one number"),
        ("host", "[hots]", "line 3: \"hots\" is out of place"),
        ("host", "bitrate = '100k'", "line 3: bitrate cannot be \"100k\": give at least 500k"),
        (
            "host",
            "[play]\nview-only = true",
            "line 4: \"view-only\" is not an option of `ondine play`",
        ),
        ("play", "[apps.a]\ncommand = ['a']\nmute = true", "line 5: an app has a command and"),
        ("play", "mute = 'yes'", "line 3: mute is true or false"),
        ("play", "mute = true\nsurround = true", "line 4: surround cannot be used together"),
    ] {
        let message =
            applied(format!("# Mine\r\n[{}]\n{lines}", &command[..4]), command).unwrap_err();
        assert!(message.contains(&format!("settings.toml, {expected}")), "{message}");
    }
    let large = applied(" ".repeat(2 << 20), "host").unwrap_err();
    assert!(large.contains("too large"), "{large}");
}

#[test]
fn apps_keep_their_order_and_need_a_list_of_words() {
    let folder =
        folder_with("[apps.tux]\ncommand = ['supertux2', '-f']\n[apps.'A & B']\ncommand = ['a b']");
    let app = |name: &str, words: &[&str]| App {
        name: name.parse().unwrap(),
        command: words.iter().map(|&word| word.into()).collect(),
    };
    assert_eq!(
        apps(folder.path()).unwrap(),
        [app("tux", &["supertux2", "-f"]), app("A & B", &["a b"])]
    );
    assert_eq!(apps(&folder.path().join("absent")).unwrap(), []);
    let many: String = (0..257).map(|number| format!("apps.a{number}.command = ['a']\n")).collect();
    for (text, expected) in [
        ("[apps.tux]\ncommand = 'supertux2 -f'", "line 2: an app needs its command as a list"),
        ("[apps.tux]\ncommand = []", "line 2: an app needs"),
        ("[apps.tux]\ncommand = ['a', 1]", "line 2: an app needs"),
        ("\n[apps.tux]", "line 2: an app needs"),
        ("[apps.tux]\ncmd = ['a']", "line 2: an app has a command and nothing else"),
        ("[apps.\"\\u001b[2J\"]\ncommand = ['a']", "line 1: an app's name"),
        ("[apps.Big Picture]", "line 1: this name needs quotes: [apps.\"Big Picture\"]"),
        (r#"apps.a.command = ["C:\Program Files\a.exe"]"#, "line 1: a backslash"),
        (r#"apps.a.command = ["C:\Users\a.exe"]"#, "line 1: a backslash"),
        (r#"apps.a.command = ["tools\new.exe"]"#, "line 1: a backslash"),
        (r#"apps.a.command = ["a", "C:\tools"]"#, "line 1: a backslash"),
        (&many, "line 257: a host lists at most 256 apps"),
    ] {
        let message = apps(folder_with(text).path()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn saving_keeps_comments_other_tables_and_line_ends() {
    let before = "[play]\n# Wi-Fi\nbitrate = '50M' # at most\n# Old TV\nfps = 30 # judders\nmute = true\n\n[host] # den\nfps = 90\n";
    let after = "[play]\n# Wi-Fi\nbitrate = \"80M\" # at most\n# Old TV\n# judders\nmute = true\nvsync = true\n\n[host] # den\nfps = 90\n";
    let changes = [("bitrate", Some("80M".into())), ("fps", None), ("vsync", Some(true.into()))];
    for (before, after) in [
        (before.to_owned(), after.to_owned()),
        (before.replace('\n', "\r\n"), after.replace('\n', "\r\n")),
        (String::new(), "[play]\nbitrate = \"80M\"\nvsync = true\n".into()),
    ] {
        let folder = folder_with(before);
        save_play(folder.path(), &changes).unwrap();
        assert_eq!(std::fs::read_to_string(folder.path().join("settings.toml")).unwrap(), after);
    }
    for unusual in ["play = { fps = 30 }\n[host]\n", "play.fps = 30 # slow\n[host]\n"] {
        let folder = folder_with(unusual);
        save_play(folder.path(), &changes).unwrap();
        let saved = file::SettingsFile::read(folder.path()).unwrap();
        let names: Vec<_> = saved.table("play").map(|(key, _)| key.get()).collect();
        assert_eq!(names, ["bitrate", "vsync"]);
    }
    let broken = folder_with("[play");
    assert!(save_play(broken.path(), &changes).is_err());
    assert_eq!(std::fs::read(broken.path().join("settings.toml")).unwrap(), b"[play");
}
