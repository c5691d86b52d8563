mod flat;
mod select;
mod sources;
mod update;

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::select::Selection;
use super::*;
use crate::base::config::Sources;
use crate::base::target::{Kind, Target};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 128, ..Config::default() }
}

/// A configuration folder. `{dir}` in its files is its path, which messages are stripped of.
pub struct Folder {
    files: TempDir,
    flags: Map,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self { files: TempDir::new().unwrap(), flags: Map::new() };
        for (name, text) in [("Saltfile", "")].iter().chain(files) {
            let path = folder.path(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text.replace("{dir}", folder.files.path().to_str().unwrap())).unwrap();
        }
        folder
    }

    pub fn flag(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.flags.insert(key.into(), value.into());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    pub fn settings(&self) -> Settings {
        let (config_dir, saltfile) = (Some(self.path("")), Some(self.path("Saltfile")));
        let flags = self.flags.clone();
        Settings::load(&Sources { config_dir, saltfile, command: "salt-ssh", flags, ..Sources::default() }).unwrap()
    }

    pub fn hosts(&self) -> Vec<Host> {
        Roster::load(&self.settings()).unwrap().hosts.to_vec()
    }

    pub fn select(&self, expression: &str, kind: Kind) -> Result<Selection> {
        let settings = self.settings();
        let roster = Roster::load(&settings)?;
        roster.select(&Target::parse(expression, kind, &roster.target_options(&settings)?)?, &settings)
    }

    pub fn ids(&self, expression: &str, kind: Kind) -> Vec<String> {
        self.select(expression, kind).unwrap().matched.into_iter().map(|host| host.id).collect()
    }

    /// One line for each problem.
    pub fn problems(&self) -> Vec<String> {
        let line = |Problem { severity, error }| {
            format!("{severity:?} {error}").replace("\nhint:", ";").replace(self.path("").to_str().unwrap(), "")
        };
        Roster::check(&self.settings(), |_| Ok(())).1.into_iter().map(line).collect()
    }

    #[track_caller]
    pub fn has_problem(&self, start: &str) {
        let problems = self.problems();
        assert!(problems.iter().any(|line| line.starts_with(start)), "no {start:?} in {problems:#?}");
        assert!(problems.iter().all(|line| !line.contains("hunter2")), "a password shows in {problems:#?}");
    }
}
