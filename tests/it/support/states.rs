//! The cases in `tests/it/states`, and how each is taken through a dry run, a run and a second run.
//! `docs/testing.md` describes their format.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Sandbox;
use super::system::{is_root, project_path};

const STEPS: [&str; 3] = ["dry", "run", "again"];
const SCRATCH: &str = "@DIR@";

pub struct Case {
    name: String,
    sections: BTreeMap<String, String>,
}

/// The arguments of one `state.apply`.
pub type Job = Vec<String>;

/// A job's return value and retcode.
pub type Answer = (Value, i64);

impl Case {
    /// Those whose names hold one of the words in `NATRON_CASES`, or else all.
    pub fn selected(as_root: bool) -> Vec<Self> {
        assert!(!as_root || is_root(), "these cases need root");
        let filter = std::env::var("NATRON_CASES").unwrap_or_default();
        let mut paths: Vec<_> =
            fs::read_dir(project_path("tests/it/states")).unwrap().map(|it| it.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "case"));
        paths.sort();
        let mut cases: Vec<_> = paths.iter().map(|path| Self::read(path)).collect();
        cases.retain(|case| filter.split([' ', ',']).any(|word| case.name.contains(word)));
        assert!(!cases.is_empty(), "no case matches NATRON_CASES");
        cases.retain(|case| case.sections.contains_key("as_root") == as_root);
        cases
    }

    fn read(path: &Path) -> Self {
        let (mut sections, mut title) = (BTreeMap::<_, String>::new(), None);
        for line in fs::read_to_string(path).unwrap().split_inclusive('\n') {
            match (line.strip_prefix("== "), &title) {
                (Some(next), _) => drop(sections.entry(title.insert(next.trim().to_owned()).clone()).or_default()),
                (None, Some(title)) => sections.get_mut(title).unwrap().push_str(line),
                (None, None) => {}
            }
        }
        Self { name: path.file_stem().unwrap().to_str().unwrap().into(), sections }
    }

    fn recording(&self) -> PathBuf {
        project_path(&format!("tests/it/states/{}.json", self.name))
    }

    pub fn record(&self, seen: &Value) {
        fs::write(self.recording(), format!("{seen:#}\n")).unwrap();
    }

    /// Salt's recording, with the changes that the case's `differs` section lists.
    fn expected(&self) -> Value {
        let text = fs::read(self.recording()).unwrap_or_else(|_| panic!("run tools/record-states {}", self.name));
        let mut expected: Value = serde_json::from_slice(&text).unwrap();
        let lines = self.sections.get("differs").into_iter().flat_map(|text| text.lines());
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let [steps, id, key, value] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                panic!("differs: {line}")
            };
            let value: Value = serde_json::from_str(value).unwrap_or_else(|error| panic!("differs: {line}: {error}"));
            for step in STEPS.into_iter().filter(|step| steps == "*" || steps.split(',').any(|it| it == *step)) {
                let step = &mut expected[step];
                let mut reports = step["return"].as_object().into_iter().flatten();
                let target = match reports.find(|(tag, _)| tag.split("_|-").nth(1) == Some(id)).map(|it| it.0.clone()) {
                    Some(tag) => &mut step["return"][tag],
                    None if id == "." => step,
                    None if id == "files" => &mut step["files"],
                    None => panic!("{}: differs: there is no state {id}", self.name),
                };
                match &value {
                    Value::String(word) if word == "@ABSENT@" => drop(target.as_object_mut().unwrap().remove(key)),
                    _ => target[key] = value.clone(),
                }
            }
        }
        expected
    }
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
            let expected = case.expected();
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

/// Drops what differs between any two runs: times, process ids, and the order in which Salt lists failed requisites.
fn steady(value: &mut Value) {
    const FAILED: &str = "One or more requisite failed: ";
    match value {
        Value::Object(map) => {
            for key in ["start_time", "duration", "pid"] {
                map.entry(key).and_modify(|value| *value = "*".into());
            }
            map.values_mut().for_each(steady);
        }
        Value::Array(items) => items.iter_mut().for_each(steady),
        Value::String(text) if text.starts_with(FAILED) => {
            let mut names: Vec<_> = text[FAILED.len()..].split(", ").collect();
            names.sort_unstable();
            *text = format!("{FAILED}{}", names.join(", "));
        }
        _ => {}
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

fn compare(place: &str, salt: Option<&Value>, ours: Option<&Value>, differences: &mut Vec<String>) {
    match (salt, ours) {
        (Some(Value::Object(salt)), Some(Value::Object(ours))) => {
            for key in salt.keys().chain(ours.keys().filter(|key| !salt.contains_key(*key))) {
                compare(&format!("{place} > {key}"), salt.get(key), ours.get(key), differences);
            }
        }
        _ if salt == ours => {}
        _ => {
            let show = |value: Option<&Value>| value.map_or("(absent)".into(), Value::to_string);
            differences.push(format!("{place}\n  Salt: {}\n  ours: {}", show(salt), show(ours)));
        }
    }
}
