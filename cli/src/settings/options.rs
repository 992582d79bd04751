//! Turns the settings of `[host]` and `[play]` into words of the command line. So every option is a
//! setting, and is read and checked by the same code either way.

use std::error::Error as _;
use std::ffi::OsString;
use std::path::Path;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use toml_edit::{Item, Value};

use super::apps::read_apps;
use super::file::SettingsFile;
use super::{Error, Mistake};

/// The commands that have a table of their name.
const COMMANDS: [&str; 2] = ["host", "play"];
/// A stored PIN would open pairing at every start, and the folder is where the settings are.
const COMMAND_LINE_ONLY: [&str; 2] = ["pin", "config-dir"];

/// Gives each flag of those commands a `--no-` form, which keeps the settings from turning it on.
pub fn with_negated_flags(cli: Command) -> Command {
    let negate = |flag: &Arg| {
        let name = format!("no-{}", flag.get_long()?);
        let negated = Arg::new(&name).long(name).action(ArgAction::SetTrue).hide(true);
        Some(negated.conflicts_with(flag.get_id()))
    };
    let is_flag = |option: &&Arg| matches!(option.get_action(), ArgAction::SetTrue);
    cli.mut_subcommands(|command| {
        if !COMMANDS.contains(&command.get_name()) {
            return command;
        }
        let negated: Vec<_> = command.get_arguments().filter(is_flag).filter_map(negate).collect();
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let table = command.get_name().to_owned();
        command.args(negated).after_help(format!(
            "{help}\n\nDefaults come from [{table}] in the config folder's settings.toml. \
             --no-FLAG turns off a flag that is on there."
        ))
    })
}

/// The command line `words`, which parsed as `given`, with the settings added that it leaves open.
pub fn apply(
    cli: &Command,
    mut words: Vec<OsString>,
    given: &ArgMatches,
    folder: &Path,
) -> Result<Vec<OsString>, Error> {
    let Some((name, given)) = given.subcommand().filter(|(name, _)| COMMANDS.contains(name)) else {
        return Ok(words);
    };
    let file = SettingsFile::read(folder)?;
    // A setting that is added at the end of the file lands in whichever table is last. It must not be
    // passed over there, least of all `view-only`.
    for other in COMMANDS.into_iter().filter(|&other| other != name) {
        read_options(cli, &file, other)?;
    }
    read_apps(&file)?;

    for (option, word) in read_options(cli, &file, name)? {
        let mut extended = words.clone();
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        extended.insert(end, word.into());
        // The setting is valid, so a failure here means that the command line rules it out.
        if given.value_source(option.get_id().as_str()) != Some(ValueSource::CommandLine)
            && cli.clone().try_get_matches_from(&extended).is_ok()
        {
            words = extended;
        }
    }
    Ok(words)
}

/// The options that the table of the command `name` sets, each with the word that sets it.
fn read_options<'a>(
    cli: &'a Command,
    file: &SettingsFile,
    name: &str,
) -> Result<Vec<(&'a Arg, String)>, Error> {
    let command = cli.find_subcommand(name).expect("each table is named after a command");
    let shared = cli.get_arguments().filter(|option| option.is_global_set());
    let options: Vec<_> = command.get_arguments().chain(shared).collect();
    let (mut line, mut set) = (vec![cli.get_name().to_owned(), name.into()], Vec::new());
    for (key, item) in file.table(name) {
        let mistake = |mistake| file.mistake(key.span(), mistake);
        let long = key.get().replace('_', "-");
        let is_named = |option: &&Arg| option.get_long() == Some(&long) && !option.is_hide_set();
        let Some(option) = options.iter().copied().find(is_named) else {
            let (name, command) = (key.get().into(), name.into());
            return Err(mistake(Mistake::UnknownOption { name, command }));
        };
        let Some(word) = to_word(option, &long, item).map_err(mistake)? else { continue };
        line.push(word.clone());
        if let Err(error) = cli.clone().try_get_matches_from(&line) {
            return Err(mistake(explain(&error, option, &long, &word)));
        }
        set.push((option, word));
    }
    Ok(set)
}

/// The word that says what the setting does, or none for a flag that is off.
fn to_word(option: &Arg, long: &str, item: &Item) -> Result<Option<String>, Mistake> {
    if COMMAND_LINE_ONLY.contains(&long) {
        return Err(Mistake::CommandLineOnly(long.into()));
    }
    if !option.get_action().takes_values() {
        let is_on = item.as_bool().ok_or_else(|| Mistake::NotAFlag(long.into()))?;
        return Ok(is_on.then(|| format!("--{long}")));
    }
    let value = match item.as_value() {
        Some(Value::String(text)) => text.value().clone(),
        Some(Value::Integer(number)) => number.value().to_string(),
        Some(Value::Float(number)) => number.value().to_string(),
        _ => return Err(Mistake::NotAValue(long.into())),
    };
    Ok(Some(format!("--{long}={value}")))
}

fn explain(error: &clap::Error, option: &Arg, long: &str, word: &str) -> Mistake {
    if error.kind() == ErrorKind::ArgumentConflict {
        return Mistake::Conflict(long.into());
    }
    let choices = option.get_possible_values();
    let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
    let reason = match error.source() {
        Some(reason) => reason.to_string(),
        None if choices.is_empty() => error.kind().to_string(),
        None => format!("give one of {}", choices.join(", ")),
    };
    let value = word.split_once('=').map_or("true", |(_, value)| value).into();
    Mistake::InvalidValue { name: long.into(), value, reason }
}
