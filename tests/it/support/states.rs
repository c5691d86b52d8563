//! The cases in `tests/it/states`, and how each is taken through a dry run, a run and a second run.
//! `docs/testing.md` describes their format.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Sandbox;
pub use super::recorded::CaseFile as Case;
use super::recorded::{STEPS, compare, steady};
use super::system::is_root;

const SCRATCH: &str = "@DIR@";

/// The arguments of one `state.apply`.
pub type Job = Vec<String>;

/// A job's return value and retcode.
pub type Answer = (Value, i64);

/// The selected cases that need root, or the others.
pub fn cases(as_root: bool) -> Vec<Case> {
    assert!(!as_root || is_root(), "these cases need root");
    let mut cases = Case::selected("tests/it/states");
    cases.retain(|case| case.sections.contains_key("as_root") == as_root);
    cases
}

/// The cases' states and pillar in a sandbox's `srv/`, and a scratch folder for each.
pub struct Stage<'s> {
    cases: &'s [Case],
    files: &'s Sandbox,
    scratch: TempDir,
}

impl<'s> Stage<'s> {
    pub fn new(cases: &'s [Case], files: &'s Sandbox) -> Self {
        let stage = Self { cases, files, scratch: tempfile::Builder::new().prefix("natron-states").tempdir().unwrap() };
        let open = |folder: &Path| fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        open(stage.scratch.path());
        let mut pillars = Vec::new();
        for case in cases {
            let (name, folder) = (&case.name, stage.folder(case));
            fs::create_dir(&folder).unwrap();
            open(folder.as_ref());
            for (title, text) in &case.sections {
                let path = match title.as_str() {
                    "as_root" | "arguments" | "setup" | "inspect" | "differs" => continue,
                    "pillar" => {
                        pillars.push(name);
                        format!("srv/pillar/{name}.sls")
                    }
                    path => format!("srv/salt/{name}/{path}"),
                };
                files.write(&path, text.replace(SCRATCH, &folder));
            }
            stage.script(case, "setup");
        }
        files.write("srv/pillar/top.sls", json!({"base": {"*": pillars}}).to_string());
        stage
    }

    fn folder(&self, case: &Case) -> String {
        format!("{}/{}", self.scratch.path().display(), case.name)
    }

    /// What a section's shell script prints, run in the case's folder.
    fn script(&self, case: &Case, section: &str) -> Option<String> {
        let (script, folder) = (case.sections.get(section)?, self.folder(case));
        let shell = self.files.program("sh").arg("-ec").arg(format!("umask 022\n{}", script.replace(SCRATCH, &folder)));
        let shell = shell.env("SOURCES", self.files.path("srv/salt").join(&case.name));
        Some(shell.current_dir(folder).run().success().stdout)
    }

    /// What each case does at each step. `apply` gets one step's jobs at a time.
    pub fn play(&self, apply: impl Fn(&[Job]) -> Vec<Answer>) -> Vec<Value> {
        let mut seen = vec![json!({}); self.cases.len()];
        for step in STEPS {
            let job = |case: &Case| {
                let given = case.sections.get("arguments").into_iter().flat_map(|text| text.lines());
                let words = [case.name.as_str()].into_iter().chain(given).chain((step == "dry").then_some("test=True"));
                words.map(|word| word.replace(SCRATCH, &self.folder(case))).collect()
            };
            let answers = apply(&self.cases.iter().map(job).collect::<Vec<_>>());
            assert_eq!(answers.len(), self.cases.len());
            for ((case, seen), (mut value, retcode)) in self.cases.iter().zip(&mut seen).zip(answers) {
                steady(&mut value);
                let (folder, mut files) = (self.folder(case), BTreeMap::new());
                describe(folder.as_ref(), "", case.sections.contains_key("as_root"), &mut files);
                let mut all = json!({"return": value, "retcode": retcode, "files": files});
                if let Some(printed) = self.script(case, "inspect") {
                    all["inspect"] = printed.into();
                }
                seen[step] = serde_json::from_str(&all.to_string().replace(&folder, SCRATCH)).unwrap();
            }
        }
        seen
    }

    #[track_caller]
    pub fn agrees_with_salt(&self, apply: impl Fn(&[Job]) -> Vec<Answer>) {
        let mut differences = Vec::new();
        for (case, seen) in self.cases.iter().zip(self.play(apply)) {
            let mut expected = case.recording();
            case.lines("differs").for_each(|line| case.depart(&mut expected, line));
            // The later steps mostly repeat an earlier one's differences.
            let before = differences.len();
            for step in STEPS {
                compare(&format!("{} {step}", case.name), Some(&expected[step]), Some(&seen[step]), &mut differences);
            }
            differences.truncate(before + 40);
        }
        assert!(differences.is_empty(), "natron differs from Salt:\n{}", differences.join("\n"));
    }
}

/// The kind, mode and content of all below `folder`.
fn describe(folder: &Path, prefix: &str, with_owners: bool, files: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, info) = (entry.path(), entry.metadata().unwrap());
        let name = format!("{prefix}{}", entry.file_name().display());
        let owner = if with_owners { format!(" {}:{}", info.uid(), info.gid()) } else { String::new() };
        let head = format!("{:o}{owner}", info.mode() & 0o7777);
        let description = if info.is_symlink() {
            format!("link{owner} {}", fs::read_link(&path).unwrap().display())
        } else if info.is_dir() {
            describe(&path, &format!("{name}/"), with_owners, files);
            format!("folder {head}")
        } else if info.is_file() {
            let content = String::from_utf8(fs::read(&path).unwrap());
            format!("file {head} {}", content.unwrap_or_else(|binary| binary.as_bytes().escape_ascii().to_string()))
        } else {
            format!("special {head}")
        };
        files.insert(name, description);
    }
}
