//! What the two kinds of state case share: their file format, and the comparison with a recording of Salt.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::system::project_path;

pub const STEPS: [&str; 3] = ["dry", "run", "again"];

pub struct CaseFile {
    pub name: String,
    pub sections: BTreeMap<String, String>,
    path: PathBuf,
}

impl CaseFile {
    /// Those in a folder whose names hold one of the words in `NATRON_CASES`, or else all.
    pub fn selected(folder: &str) -> Vec<Self> {
        let filter = std::env::var("NATRON_CASES").unwrap_or_default();
        let mut paths: Vec<_> = fs::read_dir(project_path(folder)).unwrap().map(|it| it.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "case"));
        paths.sort();
        let mut cases: Vec<_> = paths.into_iter().map(Self::read).collect();
        cases.retain(|case| filter.split([' ', ',']).any(|word| case.name.contains(word)));
        assert!(!cases.is_empty(), "no case in {folder} matches NATRON_CASES");
        cases
    }

    pub fn named(folder: &str, name: &str) -> Self {
        Self::read(project_path(folder).join(format!("{name}.case")))
    }

    fn read(path: PathBuf) -> Self {
        let (mut sections, mut title) = (BTreeMap::<_, String>::new(), None);
        for line in fs::read_to_string(&path).unwrap().split_inclusive('\n') {
            match (line.strip_prefix("== "), &title) {
                (Some(next), _) => drop(sections.entry(title.insert(next.trim().to_owned()).clone()).or_default()),
                (None, Some(title)) => sections.get_mut(title).unwrap().push_str(line),
                (None, None) => {}
            }
        }
        Self { name: path.file_stem().unwrap().to_str().unwrap().into(), sections, path }
    }

    /// A section's lines, less blank ones and comments.
    pub fn lines(&self, section: &str) -> impl Iterator<Item = &str> {
        let lines = self.sections.get(section).into_iter().flat_map(|text| text.lines());
        lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    pub fn record(&self, seen: &Value) {
        fs::write(self.path.with_extension("json"), format!("{seen:#}\n")).unwrap();
    }

    pub fn recording(&self) -> Value {
        let text = fs::read(self.path.with_extension("json"));
        serde_json::from_slice(&text.unwrap_or_else(|_| panic!("run tools/record-states {}", self.name))).unwrap()
    }

    /// Changes a recording of the three steps as one line says: `STEPS ID KEY JSON`.
    pub fn depart(&self, expected: &mut Value, line: &str) {
        let [steps, id, key, value] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { panic!("differs: {line}") };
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
}

/// Drops what differs between any two runs: times, process ids, and the order in which Salt lists failed requisites, or
/// the files of a `file.recurse`.
pub fn steady(value: &mut Value) {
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
        Value::String(text) if text.starts_with("#### ") => {
            let mut files: Vec<_> = text["#### ".len()..].split("\n#### ").map(str::trim_end).collect();
            files.sort_unstable();
            *text = format!("#### {}", files.join("\n#### "));
        }
        _ => {}
    }
}

pub fn compare(place: &str, salt: Option<&Value>, ours: Option<&Value>, differences: &mut Vec<String>) {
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
