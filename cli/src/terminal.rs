//! Results on standard output; logs and the one error message on standard error.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use ondine_bench::metrics::Scores;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

/// What a shell reports for a process that SIGPIPE ended.
const CLOSED_PIPE_STATUS: u8 = 128 + 13;
/// The same for SIGINT.
const INTERRUPTED_STATUS: u8 = 128 + 2;
/// Heads the columns of [`scores_row`].
pub const SCORES_HEADING: &str = " PSNR Y      Cb      Cr   6:1:1    SSIM   HVS-M";

/// The error of a command that Ctrl-C stopped before it was done.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

/// An error's context that says where the failed command's files are. It is printed at the end of
/// the message.
#[derive(Debug)]
pub struct Kept(pub Vec<PathBuf>);

impl fmt::Display for Kept {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(|path| path.to_string_lossy()).collect();
        write!(formatter, "what was written is in {}", names.join(" and "))
    }
}

/// Prints a line of results, like `println!`, but returns an `io::Result`.
macro_rules! outln {
    ($($text:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($text)*)
    }};
}

/// Prints `value` as the command's JSON result.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut json = serde_json::to_string_pretty(value)?;
    // serde_json escapes only the control characters below the space. The others can occur only
    // inside strings, so it is safe to escape them anywhere in the text.
    let is_raw = |c: char| c > ' ' && needs_escape(c);
    if json.contains(is_raw) {
        let escape = |c| if is_raw(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        json = json.chars().map(escape).collect();
    }
    Ok(outln!("{json}")?)
}

/// Whether `c` is a control character or a bidirectional override, which a terminal would obey
/// instead of showing.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Quality in decibels, as columns.
pub fn scores_row(scores: &Scores) -> String {
    let Scores { psnr_y, psnr_cb, psnr_cr, psnr_yuv, ssim_db, psnr_hvsm } = *scores;
    [psnr_y, psnr_cb, psnr_cr, psnr_yuv, ssim_db, psnr_hvsm]
        .map(|score| format!("{score:7.2}"))
        .join(" ")
}

/// `text` with its control characters escaped, so that a file's or a peer's name cannot send
/// commands to the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    text.chars()
        .map(|c| if needs_escape(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Sends our own `tracing` events up to `level` to standard error. Libraries speak only at `TRACE`.
pub fn start_logging(level: Level) {
    let libraries = (level == Level::TRACE).then_some(Level::DEBUG);
    let targets = Targets::new().with_target("ondine", level).with_default(libraries);
    let lines = tracing_subscriber::fmt::layer()
        .event_format(PlainLine)
        .with_writer(|| LogOutput)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(targets).with(lines).init();
}

/// Whether the reader of our output has all that it wanted, as with `| head`.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// What went wrong, with its causes but with no advice.
pub fn describe(error: &anyhow::Error) -> String {
    let kept = error.downcast_ref::<Kept>();
    let mut causes = error.chain().skip(kept.is_some().into()).map(ToString::to_string);
    let mut message = causes.next().unwrap_or_default();
    // Some errors quote their cause and also give it as their source.
    for cause in causes {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// Prints the one message of a failed command, and gives its exit status.
pub fn report(error: &anyhow::Error) -> ExitCode {
    if is_closed_pipe(error) {
        return CLOSED_PIPE_STATUS.into();
    }
    let (mut message, kept) = (describe(error), error.downcast_ref::<Kept>());
    let cure = crate::cures::find(error).map(String::from);
    for clause in cure.into_iter().chain(kept.map(Kept::to_string)) {
        message = format!("{message}; {clause}");
    }
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "error: {}", printable(&message));
    let is_stopped = matches!(error.downcast_ref(), Some(ondine_media::Error::Stopped));
    if is_stopped || error.is::<Interrupted>() {
        INTERRUPTED_STATUS.into()
    } else {
        ExitCode::FAILURE
    }
}

/// Standard error, shared with the progress line.
struct LogOutput;

impl Write for LogOutput {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        crate::progress::suspend(|| io::stderr().write(line))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One printable line an event, with no time or module.
struct PlainLine;

impl<S, N> FormatEvent<S, N> for PlainLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut text = String::new();
        context.format_fields(Writer::new(&mut text), event)?;
        let prefix = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            _ => "debug: ",
        };
        writeln!(writer, "{prefix}{}", printable(&text))
    }
}

#[test]
fn control_characters_are_escaped() {
    assert_eq!(printable("a\x1b[2J\n\u{202e}映像"), "a\\u{1b}[2J\\n\\u{202e}映像");
}
