//! A daemon's log: Salt's lines, on stderr and in `log_file`.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::config::{Setting, Settings};
use crate::value::{Context, Result};

/// A peer's text is cut off here.
const MAX_LINE_CHARS: usize = 2000;

struct Logger(Mutex<(LevelFilter, Option<(PathBuf, LevelFilter)>)>);

static LOGGER: Logger = Logger(Mutex::new((LevelFilter::Warn, None)));

pub fn install() {
    if log::set_logger(&LOGGER).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

/// Returns the file, if it could be opened.
pub fn configure(settings: &Settings, usual_file: &str) -> Result<Option<PathBuf>> {
    let level = |key| settings.get(key).map_or(Ok(None), Setting::log_level);
    let console = level("log_level")?.unwrap_or(LevelFilter::Warn);
    let in_file = level("log_level_logfile")?.unwrap_or(console);
    let is_url = settings.text("log_file")?.is_some_and(|name| name.contains("://"));
    if let Some(setting) = settings.get("log_file").filter(|_| is_url) {
        log::warn!("{}", setting.fault(format_args!("must be a plain file; the log goes to {usual_file}")));
    }
    let named = settings.path("typed_log_file")?.or(settings.rooted_path("log_file")?.filter(|_| !is_url));
    let path = named.clone().map_or_else(|| settings.rooted(Path::new(usual_file)), Ok)?;
    let path = std::path::absolute(&path).unwrap_or(path);
    let opened = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| open(&path));
    let file = match opened.context(|| format!("cannot open the log file {}", path.display())) {
        Ok(_) => Some((path, in_file)),
        Err(error) if settings.was_typed("typed_log_file") => return Err(error),
        Err(error) => {
            named.iter().for_each(|_| log::warn!("{error}"));
            None
        }
    };
    *LOGGER.0.lock().unwrap_or_else(PoisonError::into_inner) = (console, file.clone());
    log::set_max_level(console.max(in_file));
    Ok(file.map(|(path, _)| path))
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
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("natron")
    }

    /// A full disk or a closed terminal must not stop the work that is being logged.
    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let name = if record.level() == Level::Warn { "WARNING" } else { record.level().as_str() };
        let line = format!("[{name:<8}] {}\n", one_line(&record.args().to_string()));
        let (console, file) = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if record.level() <= *console {
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
        // Opened for each line, so that rotating the file needs no signal.
        if let Some((path, _)) = file.as_ref().filter(|(_, wanted)| record.level() <= *wanted) {
            let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
            let _ = open(path).and_then(|mut file| file.write_all(format!("{now} {line}").as_bytes()));
        }
    }

    fn flush(&self) {}
}

/// For the error that ends the program, which `main` prints.
pub fn note_in_file(error: &crate::value::Error) {
    LOGGER.0.lock().unwrap_or_else(PoisonError::into_inner).0 = LevelFilter::Off;
    log::error!("{error}");
}
