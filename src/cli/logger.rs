//! The log: Salt's `[WARNING ] text` lines on stderr, and a file if one is named.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::{flags, screen};
use crate::config::{Setting, Settings};
use crate::output::printable;
use crate::value::{Context, Result};

static CONSOLE_LEVEL: AtomicUsize = AtomicUsize::new(LevelFilter::Warn as usize);
static FILE: OnceLock<(File, LevelFilter)> = OnceLock::new();

struct Logger;

pub fn install() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

pub fn set_level(settings: &Settings) -> Result<LevelFilter> {
    let console = flags::read(settings, "log_level", Setting::log_level)?.unwrap_or(LevelFilter::Warn);
    CONSOLE_LEVEL.store(console as usize, Ordering::Relaxed);
    log::set_max_level(console);
    Ok(console)
}

/// `file_key` names the command's log file, unless `--log-file` does.
pub fn configure(settings: &Settings, file_key: &str) -> Result<()> {
    let console = set_level(settings)?;
    let Some(path) = settings.path("typed_log_file")?.or(settings.rooted_path(file_key)?) else { return Ok(()) };
    let wanted = flags::read(settings, "log_level_logfile", Setting::log_level)?.unwrap_or(console);
    let open = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        File::options().append(true).create(true).mode(0o600).open(&path)
    };
    match open().context(|| format!("cannot open the log file {}", path.display())) {
        Ok(file) => drop(FILE.set((file, wanted))),
        Err(error) if settings.was_typed("typed_log_file") => return Err(error),
        Err(error) => log::warn!("{error}"),
    }
    log::set_max_level(console.max(wanted));
    Ok(())
}

impl Log for Logger {
    /// Libraries' records may hold what travels on the wire, passwords included.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("natron")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let name = if record.level() == Level::Warn { "WARNING" } else { record.level().as_str() };
        let text = crate::secrets::for_log(record.args());
        let line = match crate::controller::host_being_served() {
            // Indented, so that what a host reported cannot pass for a line about another.
            Some(id) => format!("[{name:<8}] {id}: {}", text.replace('\n', "\n    ")),
            None => format!("[{name:<8}] {text}"),
        };
        if record.level() as usize <= CONSOLE_LEVEL.load(Ordering::Relaxed) {
            screen::say(&line);
        }
        if let Some((file, _)) = FILE.get().filter(|(_, wanted)| record.level() <= *wanted) {
            let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
            // A full disk must not stop the work that is being logged.
            let _ = (&*file).write_all(format!("{now} {}\n", printable(&line)).as_bytes());
        }
    }

    fn flush(&self) {}
}
