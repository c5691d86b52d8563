//! Flags that several commands share. A flag's id is its configuration key, so a Saltfile can set any of them.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, ValueHint};

use crate::base::config::{Role, Setting, Settings, Sources};
use crate::base::job::Share;
use crate::base::{Error, Map, Result, Value, logger};
use crate::cli::output::{Format, Indent};
use crate::engine::runtime;
use crate::render::gpg;

pub fn switch(key: &'static str, long: &'static str, help: &'static str) -> Arg {
    Arg::new(key).long(long).action(ArgAction::SetTrue).help(help)
}

pub fn option(key: &'static str, long: &'static str, value: &'static str, help: &'static str) -> Arg {
    let hint = match value {
        "FILE" => ValueHint::FilePath,
        "DIR" => ValueHint::DirPath,
        _ => ValueHint::Other,
    };
    Arg::new(key).long(long).value_name(value).value_hint(hint).allow_hyphen_values(true).help(help)
}

/// Makes a value that `read` refuses a usage error, before any file is read.
pub fn checked<T: 'static>(flag: Arg, read: fn(&Setting) -> Result<T>) -> Arg {
    flag.value_parser(move |text: &str| {
        let complaint = |error: Error| error.to_string().replacen("command line: `value`", "it", 1);
        read(&Setting::from_value("value", &text.into(), "command line")).map(|_| text.to_owned()).map_err(complaint)
    })
}

pub fn under(heading: &'static str, flags: impl IntoIterator<Item = Arg>) -> Vec<Arg> {
    flags.into_iter().map(|flag| flag.help_heading(heading)).collect()
}

/// Salt's flags that a command refuses by name, and whether each takes a value.
pub fn unsupported(flags: &[(&'static str, bool)]) -> Vec<Arg> {
    let define = |&(name, has_value)| if has_value { option(name, name, "X", "") } else { switch(name, name, "") };
    flags.iter().map(define).map(|flag| flag.hide(true)).collect()
}

pub fn refuse_unsupported(settings: &Settings, command: &str, flags: &[(&str, bool)]) -> Result<()> {
    match flags.iter().find(|(flag, _)| settings.was_typed(flag)) {
        Some((flag, _)) => Err(Error::unsupported(format!("natron {command} does not support --{flag}"))),
        None => Ok(()),
    }
}

pub fn configuration() -> Vec<Arg> {
    let level = |flag| checked(flag, Setting::log_level);
    under(
        "Configuration and logging",
        [
            option("config_dir", "config-dir", "DIR", "The folder with Salt's configuration").short('c'),
            option("saltfile", "saltfile", "FILE", "Read default flags from this Saltfile"),
            level(option("log_level", "log-level", "LEVEL", "quiet, error, warning (the default), info or debug"))
                .short('l'),
            option("typed_log_file", "log-file", "FILE", "Also append the log to this file"),
            level(option("log_level_logfile", "log-file-level", "LEVEL", "The level for the log file")),
            switch("hard_crash", "hard-crash", "").hide(true),
        ],
    )
}

pub fn output() -> Vec<Arg> {
    let format = option(
        "output",
        "out",
        "FORMAT",
        "nested, json, yaml, txt, raw, pprint, quiet, key, highstate, jsonl, grouped, table, bare or junit",
    );
    let indent = option("output_indent", "out-indent", "N", "Indent by N spaces; -1 puts JSON and YAML on one line");
    under(
        "Output",
        [
            checked(format, output_format).alias("output"),
            checked(indent, output_indent).alias("output-indent"),
            option("output_file", "out-file", "FILE", "Write the results to this file").alias("output-file"),
            switch("output_file_append", "out-file-append", "Append to that file").alias("output-file-append"),
            switch("no_color", "no-color", "Never use colour").alias("no-colour"),
            switch("force_color", "force-color", "Use colour even without a terminal").alias("force-colour"),
            option("state_output", "state-output", "STYLE", "Show states as full, terse, mixed, changes or filter")
                .alias("state_output"),
            option("state_verbose", "state-verbose", "BOOL", "False hides the states that were already right")
                .alias("state_verbose"),
        ],
    )
}

pub fn output_format(setting: &Setting) -> Result<Option<Format>> {
    setting.text()?.map(|name| Format::from_name(&name).map_err(|error| error.at(setting.place()))).transpose()
}

pub fn output_indent(setting: &Setting) -> Result<Option<Indent>> {
    setting.text()?.map(|text| text.parse::<Indent>().map_err(|error| error.at(setting.place()))).transpose()
}

/// The setting under `key`, as `reader` sees it.
pub fn read<T>(settings: &Settings, key: &str, reader: fn(&Setting) -> Result<Option<T>>) -> Result<Option<T>> {
    settings.get(key).map_or(Ok(None), reader)
}

/// The keywords whose values stay text.
pub fn no_parse(settings: &Settings) -> Result<Vec<String>> {
    Ok(settings.list("no_parse")?.iter().flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect())
}

/// The flags that were typed, under their configuration keys.
pub fn typed(matches: &ArgMatches) -> Map {
    let value = |key: &str| {
        if let Ok(flag) = matches.try_get_one::<bool>(key) {
            return flag.map(|flag| Value::from(*flag));
        }
        let texts: Vec<&String> = matches.try_get_many::<String>(key).ok()??.collect();
        Some(if let [text] = texts[..] { text.into() } else { texts.into() })
    };
    let keys = matches.ids().map(clap::Id::as_str);
    keys.filter(|key| matches.value_source(key) == Some(ValueSource::CommandLine))
        .filter_map(|key| Some((key.into(), value(key)?)))
        .collect()
}

/// Reads the configuration for the command that Salt calls `salt_name`, and starts the log as it says.
pub fn settings(matches: &ArgMatches, salt_name: &str, role: Role) -> Result<Settings> {
    let path = |key| matches.get_one::<String>(key).map(PathBuf::from);
    let flags = typed(matches);
    logger::set_level(&Settings::from_flags(flags.clone()))?;
    let sources =
        Sources { config_dir: path("config_dir"), saltfile: path("saltfile"), command: salt_name, role, flags };
    let settings = runtime::load_settings(&sources)?;
    logger::configure(&settings, if salt_name == "salt-ssh" { "ssh_log_file" } else { "typed_log_file" }, None)?;
    keep_keys_out_of_git(&settings)?;
    Ok(settings)
}

/// For the keys that are there already. Those that natron makes are covered from the start.
fn keep_keys_out_of_git(settings: &Settings) -> Result<()> {
    let gpg_keys = settings.path("gpg_keydir")?.unwrap_or_else(|| settings.config_dir().join(gpg::KEY_FOLDER));
    let own =
        ["master.pem", "master_sign.pem", "minion.pem", "ssh/salt-ssh.rsa"].map(|name| settings.pki_dir().join(name));
    // `gpg_keydir` may be a folder that holds more than keys.
    let of_gpg = ["private-keys-v1.d", "openpgp-revocs.d", "secring.gpg"].map(|name| gpg_keys.join(name));
    let of_gpg = if gpg_keys.ends_with(gpg::KEY_FOLDER) { &[gpg_keys][..] } else { &of_gpg };
    for key in own.iter().chain(of_gpg).filter(|key| key.exists() && crate::pki::keep_out_of_git(key)) {
        let key = key.display();
        log::warn!(
            "{key} is in a git work tree, so a .gitignore now covers it. If it was ever committed, replace the key"
        );
    }
    Ok(())
}

pub fn share(setting: &Setting) -> Result<Option<Share>> {
    setting.parsed(Share::EXPECTED, Share::parse)
}

/// Several of them, with commas between.
pub fn shares(setting: &Setting) -> Result<Option<Vec<Share>>> {
    setting.parsed(Share::EXPECTED, |text| text.split(',').map(|part| Share::parse(part.trim())).collect())
}
