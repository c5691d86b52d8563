//! `--stream`: which jobs it follows, and where their lines go.

use std::io::{self, Write};

use clap::Arg;

use super::flags::{self, switch};
use super::input::COMMANDS;
use super::output::{Format, highstate};
use super::screen;
use crate::base::config::Settings;
use crate::base::terminal::printable_line;
use crate::base::{Error, Result};
use crate::master::audit::secrets::RAW;

/// Lines are written together, up to about this many bytes.
const BLOCK_BYTES: usize = 64 << 10;

pub fn flag(key: &'static str) -> Arg {
    switch(key, "stream", "Print states and the lines of commands as they come, each after its host's id")
        .help_heading("Output")
}

#[derive(Clone, Copy)]
pub struct Printer {
    may_use_stdout: bool,
}

impl Printer {
    /// `None` unless the setting `key` asks to follow the function.
    pub fn read(key: &str, function: &str, settings: &Settings) -> Result<Option<Self>> {
        let is_followed = function == RAW
            || COMMANDS.contains(&function)
            || function.starts_with("pkg.")
            || highstate::is_default_for(function);
        if !is_followed && settings.was_typed(key) {
            return Err(Error::usage(format!("--stream cannot follow {function}"))
                .hint(format!("it follows state.apply and its kin, pkg.*, -r, {}", COMMANDS.join(", "))));
        }
        let format = flags::read(settings, "output", flags::output_format)?.unwrap_or_default();
        // Programs read the other formats.
        let may_use_stdout = matches!(format, Format::Nested | Format::Highstate | Format::Quiet)
            || settings.path("output_file")?.is_some();
        Ok((is_followed && settings.is_on(key)?).then_some(Self { may_use_stdout }))
    }

    pub fn print(self, id: &str, is_stderr: bool, lines: impl Iterator<Item: AsRef<str>>) {
        let (id, mut block, mut lines) = (printable_line(id), String::new(), lines.peekable());
        while let Some(line) = lines.next() {
            block.extend([&id, ": ", &printable_line(line.as_ref()), "\n"]);
            if block.len() >= BLOCK_BYTES || lines.peek().is_none() {
                write(&std::mem::take(&mut block), self.may_use_stdout && !is_stderr);
            }
        }
    }
}

/// The lock on stdout keeps the lines out of the middle of a result. The job goes on though nobody reads them.
fn write(block: &str, on_stdout: bool) {
    let mut stdout = io::stdout().lock();
    let _ = screen::above_progress(|| match on_stdout {
        true => stdout.write_all(block.as_bytes()),
        false => io::stderr().write_all(block.as_bytes()),
    });
}
