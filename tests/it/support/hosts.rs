//! The cases in `tests/it/hosts`: a script of states and calls, played on a lab host by natron or by real Salt.
//! `docs/testing.md` describes their format.

use fancy_regex::Regex;
use serde_json::{Value, json};

use super::recorded::{CaseFile, STEPS, compare, steady};
use super::{Kind, Lab, Ports, Salt, Sandbox};

/// Every other section is a file.
const OWN_SECTIONS: [&str; 7] = ["host", "salt", "setup", "script", "inspect", "mask", "pillar"];
const MOST_DIFFERENCES: usize = 40;

pub struct HostCase(CaseFile);

/// A started host, and who runs the jobs on it.
struct Stage<'c> {
    case: &'c CaseFile,
    lab: Lab,
    files: Sandbox,
    port: Ports,
    salt: Option<Salt>,
}

impl HostCase {
    pub fn selected() -> Vec<Self> {
        CaseFile::selected("tests/it/hosts").into_iter().map(Self).collect()
    }

    pub fn record(&self) {
        let salt = self.0.lines("salt").next().map_or_else(Salt::reference, Salt::version);
        for package in self.0.lines("salt").skip(1) {
            assert!(
                std::process::Command::new(salt.path("pip"))
                    .args(["install", "-q", package])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        self.0.record(&Stage::new(&self.0, Some(salt)).play().into());
    }

    pub fn differences(&self) -> Vec<String> {
        let (expected, seen, mut found) = (self.expected(), Stage::new(&self.0, None).play(), Vec::new());
        let lines = |steps: &[Value]| steps.iter().map(|step| step["line"].clone()).collect::<Vec<_>>();
        assert!(lines(&expected) == lines(&seen), "the script has changed: run tools/record-states {}", self.0.name);
        for (expected, seen) in expected.iter().zip(&seen) {
            let place = format!("{}: {}", self.0.name, seen["line"].as_str().unwrap());
            // Each program words an exception in its own way.
            if expected.get("raised").is_none() || seen.get("raised").is_none() {
                compare(&place, Some(expected), Some(seen), &mut found);
            }
        }
        found.truncate(MOST_DIFFERENCES);
        found
    }

    /// Salt's recording, with the changes that the script's `!` lines make to the step before them.
    fn expected(&self) -> Vec<Value> {
        let (mut recorded, mut steps) = (self.0.recording().as_array().unwrap().clone().into_iter(), Vec::new());
        for line in self.0.lines("script") {
            let Some(departure) = line.strip_prefix("! ") else {
                steps.extend(recorded.next());
                continue;
            };
            let step: &mut Value = steps.last_mut().unwrap();
            if step.get("run").is_some() {
                self.0.depart(step, departure);
            } else {
                let (key, value) = departure.split_once(' ').unwrap();
                step.as_object_mut().unwrap().retain(|old, _| key == "raised" || !["raised", "why"].contains(&&**old));
                step[key] = serde_json::from_str(value).unwrap_or_else(|error| panic!("{line}: {error}"));
            }
        }
        steps.extend(recorded);
        steps
    }
}

impl<'c> Stage<'c> {
    fn new(case: &'c CaseFile, salt: Option<Salt>) -> Self {
        let mut host = case.lines("host").flat_map(str::split_whitespace);
        let kind = host.next().unwrap_or("debian");
        let kind = Kind::ALL
            .into_iter()
            .chain([Kind::Isolated])
            .find(|it| format!("{it:?}").eq_ignore_ascii_case(kind))
            .unwrap();
        let files = Sandbox::new();
        let shown = salt.as_ref().map(|salt| format!("{}:{}", salt.folders(), files.text_path(".")));
        let lab = Lab::start_with(kind, 1, &host.collect::<Vec<_>>().join(" "), &shown.unwrap_or_default());
        let stage = Self { case, lab, files, port: Ports::reserve(1), salt };
        stage.furnish();
        stage
    }

    fn furnish(&self) {
        let Self { case, lab, files, .. } = self;
        for (path, text) in case.sections.iter().filter(|(title, _)| !OWN_SECTIONS.contains(&title.as_str())) {
            files.write(&format!("srv/salt/{path}"), self.fill(text));
        }
        if let Some(pillar) = case.sections.get("pillar") {
            files.write("srv/pillar/case.sls", self.fill(pillar));
            files.write("srv/pillar/top.sls", "base: {'*': [case]}");
        }
        files.trust(&lab.known_hosts());
        files.roster(lab.entry("web1", 1, &["minion_opts: {enable_fqdns_grains: false}"]));
        let settings = files.read("config/master").replace(&files.text_path("root"), "/var/tmp/salt");
        files.write("config/minion", settings + "id: web1\nenable_fqdns_grains: false\nlog_file: /dev/null\n");
        self.shell(case.sections.get("setup").map_or("", String::as_str));
    }

    fn fill(&self, text: &str) -> String {
        let text = text.replace("@podman.sh@", include_str!("../hosts/podman.sh"));
        text.replace("@PORT@", &self.port.first().to_string()).replace("@HOST@", &self.lab.hostname(1))
    }

    fn shell(&self, script: &str) -> String {
        self.lab.sh(1, &format!("umask 022; cd /\n{}", self.fill(script)))
    }

    fn play(&self) -> Vec<Value> {
        let step = |line: &str| {
            let (verb, rest) = line.split_once(' ').unwrap_or_else(|| panic!("{}: {line}", self.case.name));
            let words = || shlex::split(&self.fill(rest)).unwrap_or_else(|| panic!("a quote is open: {line}"));
            let mut seen = match verb {
                "sh" => json!({"printed": self.shell(rest)}),
                "call" => self.call(words()),
                "shape" => shape(self.call(words())),
                "apply" => STEPS.into_iter().map(|step| (step, self.apply(words(), step == "dry"))).collect(),
                _ => panic!("{}: no such step: {line}", self.case.name),
            };
            steady(&mut seen);
            seen = self.masked(seen);
            seen["line"] = line.into();
            seen
        };
        self.case.lines("script").filter(|line| !line.starts_with("! ")).map(step).collect()
    }

    fn apply(&self, mut words: Vec<String>, dry_run: bool) -> Value {
        words.insert(0, "state.apply".into());
        words.extend(dry_run.then(|| "test=True".into()));
        let mut seen = self.call(words);
        if let Some(script) = self.case.sections.get("inspect") {
            seen["inspect"] = self.shell(script).lines().collect();
        }
        seen
    }

    fn call(&self, words: Vec<String>) -> Value {
        let Some(salt) = &self.salt else {
            let record = self.files.ssh(&["--out=jsonl", "--", "web1"]).args(&words).run().json();
            if record["error"].is_null() || record["error"] == "failed" {
                return json!({"return": record["return"], "failed": record["retcode"] != 0});
            }
            return json!({"raised": true, "why": record["return"]});
        };
        let (program, config) = (salt.path("salt-call"), self.files.text_path("config"));
        let line = shlex::try_join(words.iter().map(String::as_str)).unwrap();
        let flags = "--local --retcode-passthrough -l quiet --out=json";
        let output = self.lab.try_sh(1, &format!("LANG=C.UTF-8 {} -c {config} {flags} -- {line}", program.display()));
        match serde_json::from_str::<Value>(&output.stdout) {
            Ok(answer) => json!({"return": without_parts(answer["local"].clone()), "failed": output.status != 0}),
            Err(_) => json!({"raised": true, "why": output.stderr.lines().rfind(|line| !line.trim().is_empty())}),
        }
    }

    /// With `*` for what the case's patterns match, and names for the host and its port.
    fn masked(&self, value: Value) -> Value {
        let text = |text: &str| {
            let text = text.replace(&self.lab.hostname(1), "@HOST@").replace(&self.port.first().to_string(), "@PORT@");
            let hide = |text: String, pattern| Regex::new(pattern).unwrap().replace_all(&text, "*").into_owned();
            self.case.lines("mask").fold(text, hide)
        };
        match value {
            Value::String(word) => text(&word).into(),
            Value::Array(items) => items.into_iter().map(|item| self.masked(item)).collect(),
            Value::Object(map) => map.into_iter().map(|(key, item)| (text(&key), self.masked(item))).collect(),
            other => other,
        }
    }
}

/// A call's answer with the kind of each value in its place, and a list's first item for all.
fn shape(mut answer: Value) -> Value {
    fn kinds(value: &Value) -> Value {
        match value {
            Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), kinds(item))).collect(),
            Value::Array(items) => items.iter().take(1).map(kinds).collect(),
            Value::String(_) => "text".into(),
            Value::Number(number) if number.is_f64() => "float".into(),
            Value::Number(_) => "integer".into(),
            Value::Bool(_) => "boolean".into(),
            Value::Null => Value::Null,
        }
    }
    if let Some(value) = answer.get_mut("return") {
        *value = kinds(value);
    }
    answer
}

/// Salt reports the file below a certificate or a key as a state of its own. natron has one report for both.
fn without_parts(mut answer: Value) -> Value {
    if let Some(reports) = answer.as_object_mut().filter(|all| all.values().any(|it| it["__state_ran__"] == true)) {
        reports.retain(|_, report| report["__state_ran__"] != true);
        let mut in_order: Vec<_> = reports.values_mut().collect();
        in_order.sort_by_key(|report| report["__run_num__"].as_u64());
        in_order.into_iter().enumerate().for_each(|(number, report)| report["__run_num__"] = number.into());
    }
    answer
}
