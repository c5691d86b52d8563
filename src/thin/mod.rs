//! The program that runs one job on a target.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
