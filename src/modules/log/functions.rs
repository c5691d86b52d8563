//! `log.*`: write to the log from a template.

use log::Level;

use crate::base::{Result, Value};
use crate::engine::{Ctx, functions};

functions! {
    struct Line {
        /// What to log.
        message: Value,
    }

    /// Log a message for debugging.
    struct Debug as "log.debug", Reads => debug { line: Line }

    /// Log a piece of information.
    struct Info as "log.info", Reads => info { line: Line }

    /// Log a warning.
    struct Warn as "log.warning", Reads => warn { line: Line }

    /// Log an error.
    struct Error as "log.error" | "log.critical" | "log.exception", Reads => error { line: Line }
}

fn debug(args: Debug, _: &Ctx) -> Result<bool> {
    Ok(args.line.log(Level::Debug))
}

fn info(args: Info, _: &Ctx) -> Result<bool> {
    Ok(args.line.log(Level::Info))
}

fn warn(args: Warn, _: &Ctx) -> Result<bool> {
    Ok(args.line.log(Level::Warn))
}

fn error(args: Error, _: &Ctx) -> Result<bool> {
    Ok(args.line.log(Level::Error))
}

impl Line {
    fn log(self, level: Level) -> bool {
        log::log!(level, "{}", self.message);
        true
    }
}
