//! `--stream`: which jobs it follows, and where their lines go.

use std::io::{self, Write};

use clap::Arg;

use crate::base::config::Settings;
use crate::base::terminal::printable_line;
use crate::base::{Error, Result};
use crate::cli::flags::{self, switch, under};
use crate::cli::output::Format;
use crate::cli::screen;
use crate::controller::{Source, Stream, Work};

const KEY: &str = "ssh_stream";
const FOLLOWED: [&str; 10] = [
    "cmd.run",
    "cmd.shell",
    "cmd.run_all",
    "cmd.run_stdout",
    "cmd.run_stderr",
    "cmd.retcode",
    "cmd.script",
    "cmd.script_retcode",
    "cmd.exec_code",
    "cmd.exec_code_all",
];
/// Lines are written together, up to about this many bytes.
const BLOCK_BYTES: usize = 64 << 10;

pub fn flags() -> Vec<Arg> {
    under("Output", [switch(KEY, "stream", "Print a command's lines as they come, each after its host's id")])
}

pub fn read(work: &Work, settings: &Settings) -> Result<Option<Stream>> {
    if !settings.is_on(KEY)? {
        return Ok(None);
    }
    match work {
        Work::Function(request) if FOLLOWED.contains(&request.function.as_str()) => {}
        Work::Raw { .. } => {}
        Work::Function(request) if settings.was_typed(KEY) => {
            return Err(Error::usage(format!("--stream cannot follow {}", request.function))
                .hint(format!("it follows -r, {}", FOLLOWED.join(", "))));
        }
        _ => return Ok(None),
    }
    let format = flags::read(settings, "output", flags::output_format)?.unwrap_or_default();
    // Programs read the other formats.
    let may_use_stdout =
        matches!(format, Format::Nested | Format::Highstate | Format::Quiet) || settings.path("output_file")?.is_some();
    Ok(Some(Stream::new(Box::new(move |id, source, lines| {
        let (id, mut block) = (printable_line(id), String::new());
        let mut lines = lines.peekable();
        while let Some(line) = lines.next() {
            block.extend([&id, ": ", &printable_line(&line), "\n"]);
            if block.len() >= BLOCK_BYTES || lines.peek().is_none() {
                write(&std::mem::take(&mut block), may_use_stdout && source == Source::Stdout);
            }
        }
    }))))
}

/// The lock on stdout keeps the lines out of the middle of a result. The job goes on though nobody reads them.
fn write(block: &str, on_stdout: bool) {
    let mut stdout = io::stdout().lock();
    let _ = screen::above_progress(|| match on_stdout {
        true => stdout.write_all(block.as_bytes()),
        false => io::stderr().write_all(block.as_bytes()),
    });
}
