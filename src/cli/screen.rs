//! The only place that writes to stdout and stderr. Results go to stdout or `--out-file`; all else to stderr.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::flags::{self, is_on};
use crate::config::Settings;
use crate::output::{self, printable};
use crate::value::{Context, Result};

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
        let format = flags::read(settings, "output", flags::output_format)?.unwrap_or_default();
        let indent = flags::read(settings, "output_indent", flags::output_indent)?;
        let (file, name) = match settings.path("output_file")? {
            Some(path) => {
                let append = is_on(settings, "output_file_append")?;
                let file = File::options().write(true).create(true).append(append).truncate(!append).open(&path);
                (file, path.display().to_string())
            }
            // `io::Stdout` would search every block of a large result for its last line.
            None => (io::stdout().as_fd().try_clone_to_owned().map(File::from), "standard output".to_owned()),
        };
        let file = file.context(|| format!("cannot write to {name}"))?;
        let terminal = file.is_terminal();
        let declined = is_on(settings, "no_color")?
            || settings.flag("color")? == Some(false)
            || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let color = is_on(settings, "force_color")? || (terminal && !declined);
        Ok(Self {
            options: output::Options { format, indent, color, terminal },
            out: BufWriter::new(file),
            name,
            failure: None,
        })
    }

    /// A failure is kept for [`Self::close`]: work on hosts goes on though nobody can read its results.
    pub fn show(&mut self, write: impl FnOnce(&mut dyn Write, &output::Options) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = above_progress(|| write(&mut self.out, &self.options).and_then(|()| self.out.flush())).err();
        }
    }

    pub fn close(self) -> Result<()> {
        forgive_closed_pipe(self.failure.map_or(Ok(()), Err)).context(|| format!("cannot write to {}", self.name))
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
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} hosts{msg} {elapsed}").ok()?;
    io::stderr().is_terminal().then(|| {
        let bar = BAR.get_or_init(|| ProgressBar::new(hosts as u64).with_style(style));
        bar.enable_steady_tick(Duration::from_millis(250));
        bar
    })
}
