//! The only place that writes to stdout and stderr. Results go to stdout or `--out-file`; all else to stderr.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::flags;
use crate::base::config::Settings;
use crate::base::terminal::{printable, printable_line};
use crate::base::{Context, Result, Value};
use crate::cli::output::{self, Format, highstate};

static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Where results go, and how they look.
pub struct Screen {
    pub options: output::Options,
    out: BufWriter<File>,
    name: String,
    failure: Option<io::Error>,
}

impl Screen {
    pub fn open(settings: &Settings) -> Result<Self> {
        let format = flags::read(settings, "output", flags::output_format)?;
        let format = format.filter(|format| *format != Format::Highstate).unwrap_or_default();
        let indent = flags::read(settings, "output_indent", flags::output_indent)?;
        let (file, name) = match settings.path("output_file")? {
            Some(path) => {
                let append = settings.is_on("output_file_append")?;
                let mode = if format == Format::Junit { 0o600 } else { 0o666 };
                let file =
                    File::options().write(true).create(true).append(append).truncate(!append).mode(mode).open(&path);
                // An older report may be open to all. Another user's file cannot be closed, and a device must not be.
                if let (Ok(file), Format::Junit) = (&file, format)
                    && file.metadata().is_ok_and(|info| info.is_file())
                {
                    let _ = file.set_permissions(Permissions::from_mode(mode));
                }
                (file, path.display().to_string())
            }
            // `io::Stdout` would search every block of a large result for its last line.
            None => (io::stdout().as_fd().try_clone_to_owned().map(File::from), "standard output".to_owned()),
        };
        let file = file.context(|| format!("cannot write to {name}"))?;
        let terminal = file.is_terminal();
        let declined = settings.is_on("no_color")?
            || settings.flag("color")? == Some(false)
            || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let color = settings.is_on("force_color")? || (terminal && !declined);
        Ok(Self {
            options: output::Options { format, indent, color, terminal, ..Default::default() },
            out: BufWriter::new(file),
            name,
            failure: None,
        })
    }

    /// Like Salt, takes `highstate` as no choice of format, and uses it for the functions that run states. Returns
    /// whether this is one.
    pub fn suit(&mut self, function: &str, settings: &Settings) -> Result<bool> {
        let runs_states = highstate::is_default_for(function);
        if runs_states
            && flags::read(settings, "output", flags::output_format)?.is_none_or(|it| it == Format::Highstate)
        {
            (self.options.format, self.options.states) = (Format::Highstate, highstate::Style::read(settings)?);
        }
        Ok(runs_states)
    }

    /// A failure is kept for [`Self::close`]: work on hosts goes on though nobody can read its results.
    pub fn show(&mut self, write: impl FnOnce(&mut dyn Write, &output::Options) -> io::Result<()>) {
        // Streamed lines take this lock too.
        let _turn = io::stdout().lock();
        if self.failure.is_none() {
            self.failure = above_progress(|| write(&mut self.out, &self.options).and_then(|()| self.out.flush())).err();
        }
    }

    pub fn is_read(&self) -> bool {
        self.failure.is_none()
    }

    pub fn close(mut self) -> Result<()> {
        self.check()
    }

    /// Fails if something could not be shown.
    pub fn check(&mut self) -> Result<()> {
        forgive_closed_pipe(self.failure.take().map_or(Ok(()), Err))
            .context(|| format!("cannot write to {}", self.name))
    }
}

/// Prints a command's whole answer, and gives the exit status for success.
pub fn print(text: &[u8]) -> Result<u8> {
    let mut out = io::stdout();
    forgive_closed_pipe(out.write_all(text).and_then(|()| out.flush()))
        .context(|| "cannot write to standard output")?;
    Ok(0)
}

/// A reader such as `head` may leave once it has seen enough.
fn forgive_closed_pipe(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|cause| if cause.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })
}

/// Tells the user something on stderr. The text may come from a host.
pub fn say(text: &str) {
    // There is nowhere left to report a failure of stderr.
    let _ = above_progress(|| io::stderr().write_all(format!("{}\n", printable(text)).as_bytes()));
}

/// Clears the progress bar while `write` uses the terminal.
pub fn above_progress<T>(write: impl FnOnce() -> T) -> T {
    match BAR.get() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// A bar that counts hosts, if stderr is a terminal.
pub fn start_progress(hosts: usize) -> Option<&'static ProgressBar> {
    start_bar("{bar:30} {pos}/{len} hosts{prefix} {elapsed} {wide_msg}", hosts)
}

/// A line for [`show_state`], if stderr is a terminal.
pub fn start_local_progress() -> Option<&'static ProgressBar> {
    start_bar("{elapsed} {wide_msg}", 0)
}

/// A bar that counts bytes, if stderr is a terminal.
pub fn start_byte_progress() -> Option<&'static ProgressBar> {
    start_bar("{bar:30} {bytes}/{total_bytes} {bytes_per_sec} {elapsed}", 0)
}

pub fn end_progress() {
    BAR.get().inspect(|bar| bar.finish_and_clear());
}

/// Whether there would be a bar to show states in.
pub fn can_show_progress() -> bool {
    io::stderr().is_terminal()
}

/// Puts the state that a host is starting in the bar.
pub fn show_state(host: &str, progress: &Value) {
    const MOST_CHARACTERS: usize = 200;
    let count = |key| progress.get(key).and_then(Value::as_int::<u32>).map_or(0, u64::from);
    let state = progress.get("state").and_then(Value::as_str).unwrap_or_default();
    let state: String = state.chars().take(MOST_CHARACTERS).collect();
    if let Some(bar) = BAR.get() {
        bar.set_message(
            printable_line(&format!("{host}: {}/{} {state}", count("done") + 1, count("total"))).into_owned(),
        );
    }
}

fn start_bar(template: &str, length: usize) -> Option<&'static ProgressBar> {
    let style = ProgressStyle::with_template(template).ok()?;
    can_show_progress().then(|| {
        let bar = BAR.get_or_init(|| ProgressBar::new(length as u64).with_style(style));
        bar.enable_steady_tick(Duration::from_millis(250));
        bar
    })
}
