//! The parsers, against OpenSSH's own programs. Connections are tested in `tests/it/ssh_*.rs`.

mod config;
mod keys;
mod known_hosts;

use std::path::PathBuf;
use std::process::{Command, Output};

use proptest::test_runner::{Config, RngSeed};

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `{dir}` in the text is this folder.
    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text.replace("{dir}", self.0.path().to_str().unwrap())).unwrap();
        path
    }

    fn try_run(&self, program: &str, arguments: &[&str]) -> Output {
        let output = Command::new(program).args(arguments).current_dir(self.0.path()).output();
        output.unwrap_or_else(|error| panic!("this test needs {program}; `sudo tools/test` installs it: {error}"))
    }

    /// `line` is split at spaces, and `''` is an empty word.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let words: Vec<_> = line.split_whitespace().map(|word| word.trim_matches('\'')).collect();
        let output = self.try_run(words[0], &words[1..]);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() }
}
