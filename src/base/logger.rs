//! The log of every command and daemon: Salt's `[WARNING ] text` lines, on stderr and in a file.

use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, PoisonError, RwLock};

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::config::{Setting, Settings};
use super::{Context, Error, Result, terminal};

/// A peer's text is cut off here.
const MAX_LINE_CHARS: usize = 2000;

/// What differs between a command and a daemon.
#[derive(Clone, Copy)]
pub struct Style {
    pub word: fn(&Arguments) -> String,
    /// Writes one line to stderr.
    pub print: fn(&str),
}

pub const DAEMON: Style = Style {
    word: |message| one_line(&message.to_string()),
    print: |line| drop(std::io::stderr().write_all(format!("{line}\n").as_bytes())),
};

#[derive(Clone)]
struct Outputs {
    style: Style,
    console: LevelFilter,
    file: Option<(PathBuf, LevelFilter)>,
}

struct Logger(RwLock<Outputs>);

static LOGGER: Logger = Logger(RwLock::new(Outputs { style: DAEMON, console: LevelFilter::Warn, file: None }));

fn change(change: impl FnOnce(&mut Outputs)) {
    let mut outputs = LOGGER.0.write().unwrap_or_else(PoisonError::into_inner);
    change(&mut outputs);
    log::set_max_level(outputs.file.as_ref().map_or(outputs.console, |(_, level)| outputs.console.max(*level)));
}

pub fn install(style: Style) {
    if log::set_logger(&LOGGER).is_ok() {
        change(|outputs| outputs.style = style);
    }
}

fn level(settings: &Settings, key: &str) -> Result<Option<LevelFilter>> {
    settings.get(key).map_or(Ok(None), Setting::log_level)
}

pub fn set_level(settings: &Settings) -> Result<LevelFilter> {
    let console = level(settings, "log_level")?.unwrap_or(LevelFilter::Warn);
    change(|outputs| outputs.console = console);
    Ok(console)
}

/// The file is that of `--log-file`, or else of `file_key`, or else `usual`. Returns it, if it could be opened.
pub fn configure(settings: &Settings, file_key: &str, usual: Option<&str>) -> Result<Option<PathBuf>> {
    let console = set_level(settings)?;
    let is_url = settings.text(file_key)?.is_some_and(|name| name.contains("://"));
    if let Some(setting) = settings.get(file_key).filter(|_| is_url) {
        let instead = usual.unwrap_or("stderr");
        log::warn!("{}", setting.fault(format_args!("must be a plain file; the log goes to {instead}")));
    }
    let named = settings.path("typed_log_file")?.or(settings.rooted_path(file_key)?.filter(|_| !is_url));
    let usual = usual.map(|path| settings.rooted(Path::new(path))).transpose()?;
    let Some(path) = named.clone().or(usual) else { return Ok(None) };
    let (path, in_file) = (std::path::absolute(&path).unwrap_or(path), level(settings, "log_level_logfile")?);
    let opened = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| open(&path));
    match opened.context(|| format!("cannot open the log file {}", path.display())) {
        Ok(file) => {
            // A pipe's reader would take the first close for the end.
            static PIPE: OnceLock<File> = OnceLock::new();
            if file.metadata().is_ok_and(|it| it.file_type().is_fifo()) {
                PIPE.get_or_init(|| file);
            }
            change(|outputs| outputs.file = Some((path.clone(), in_file.unwrap_or(console))));
            Ok(Some(path))
        }
        Err(error) if settings.was_typed("typed_log_file") => Err(error),
        Err(error) => {
            named.iter().for_each(|_| log::warn!("{error}"));
            Ok(None)
        }
    }
}

fn open(path: &Path) -> std::io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// One line, in which a peer's text can neither forge another nor drive a terminal.
pub fn one_line(text: &str) -> String {
    let mut line = String::new();
    for c in text.replace("\nhint: ", "; hint: ").chars().take(MAX_LINE_CHARS) {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

impl Log for Logger {
    /// Libraries' records may hold what travels on the wire, passwords included.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("natron")
    }

    /// A full disk or a closed terminal must not stop the work that is being logged.
    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let Outputs { style, console, file } = self.0.read().unwrap_or_else(PoisonError::into_inner).clone();
        let name = if record.level() == Level::Warn { "WARNING" } else { record.level().as_str() };
        let line = format!("[{name:<8}] {}", (style.word)(record.args()));
        if record.level() <= console {
            (style.print)(&line);
        }
        // Opened for each line, so that rotating the file needs no signal.
        if let Some((path, _)) = file.filter(|(_, wanted)| record.level() <= *wanted) {
            let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
            let line = format!("{now} {}\n", terminal::printable(&line));
            let _ = open(&path).and_then(|mut file| file.write_all(line.as_bytes()));
        }
    }

    fn flush(&self) {}
}

/// For the error that ends a daemon, which `main` prints.
pub fn note_in_file(error: &Error) {
    change(|outputs| outputs.console = LevelFilter::Off);
    log::error!("{error}");
}
