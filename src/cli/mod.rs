//! The command line: flags, printing and exit statuses.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
