//! The `main` of the static `natron-minion`.

use std::io::Write;
use std::process::ExitCode;

pub fn main() -> ExitCode {
    match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        Some("--version") => {
            let _ = writeln!(std::io::stdout(), "natron-minion {}", env!("CARGO_PKG_VERSION"));
            ExitCode::SUCCESS
        }
        _ => crate::thin::main(),
    }
}
