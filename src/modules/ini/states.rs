//! `ini.*`: options and sections of INI files.

use std::path::PathBuf;

use super::functions::{Document, Format, change, update};
use super::system::Ini;
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, FromArgument, OneOrMany, Outcome, Probe, State, states};

states! {
    /// Set options in an INI file.
    struct OptionsPresent as "ini.options_present", Reads {
        /// The file. It is made if need be.
        name: PathBuf,
        /// A map of options for each section, and values for the top of the file.
        sections: Option<Map> = None,
        format: Format,
        /// Remove all other options and sections.
        strict: bool = false,
        /// Write no spaces around the separator.
        no_spaces: bool = false,
    }

    /// Remove options from an INI file.
    struct OptionsAbsent as "ini.options_absent", Reads {
        /// The file.
        name: PathBuf,
        /// A list of options for each section. A key without a list is an option at the top of the file.
        sections: Option<Map> = None,
        format: Format,
    }

    /// Have sections in an INI file.
    struct SectionsPresent as "ini.sections_present", Reads {
        /// The file. It is made if need be.
        name: PathBuf,
        /// Their names.
        sections: Names = None,
        format: Format,
    }

    /// Remove sections from an INI file.
    struct SectionsAbsent as "ini.sections_absent", Reads {
        /// The file.
        name: PathBuf,
        /// Their names.
        sections: Names = None,
        format: Format,
    }
}

/// A list, or a map's keys.
struct Names(Vec<String>);

impl FromArgument for Names {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let value = if let Value::Map(map) = value { map.into_keys().collect() } else { value };
        OneOrMany::from_argument(value, spelling).map(|names| Self(names.0))
    }
}

/// What an edit did: a dry run's lines, and a real run's changes.
#[derive(Default)]
struct Report {
    lines: String,
    changes: Map,
}

impl Report {
    fn say(&mut self, line: String) {
        self.lines += &(line + ".\n");
    }

    fn record(&mut self, section: &str, key: &str, change: impl Into<Value>) {
        let change = map! { key => change.into() };
        merge::recursive(
            &mut self.changes,
            if section.is_empty() {
                change
            } else {
                map! { section => change }
            },
        );
    }
}

macro_rules! impl_states {
    ($($state:ty: no_spaces $no_spaces:expr, idle $idle:literal;)*) => {$(
        impl State for $state {
            type Plan = (Document, Map);

            fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
                let no_spaces: fn(&Self) -> bool = $no_spaces;
                let mut document = self.format.open(probe.host(), &self.name, no_spaces(self))?;
                let mut report = Report::default();
                self.edit(&mut document.ini, &mut report)?;
                let comment = if report.lines.is_empty() { $idle.into() } else { report.lines };
                let result = (!document.is_changed()).then_some(true);
                let preview = Outcome { result, ..Outcome::pending(comment, Map::new()) };
                Ok(Check::Change((document, report.changes), preview))
            }

            fn apply(&self, (document, changed): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
                document.save(cx.host())?;
                *changes = changed;
                Ok(if document.is_changed() { "Changes take effect" } else { "No anomaly detected" }.into())
            }
        }
    )*};
}

impl_states! {
    OptionsPresent: no_spaces |it| it.no_spaces, idle "";
    OptionsAbsent: no_spaces |_| false, idle "No changes detected.";
    SectionsPresent: no_spaces |_| false, idle "No changes detected.";
    SectionsAbsent: no_spaces |_| false, idle "No changes detected.";
}

fn within(section: &str) -> String {
    if section.is_empty() { String::new() } else { format!(" in section {section}") }
}

fn has(wanted: &Map, name: &str) -> bool {
    wanted.keys().any(|key| key.to_string() == name)
}

impl OptionsPresent {
    fn edit(&self, ini: &mut Ini, report: &mut Report) -> Result<()> {
        let Some(all) = self.sections.as_ref().filter(|all| !all.is_empty()) else { return Ok(()) };
        // A template has left such a section without options.
        let is_empty = |name: &Value, body: &Value| body.is_null() && ini.has_section(&name.to_string());
        let all = all
            .iter()
            .map(|(name, body)| (name.clone(), if is_empty(name, body) { Map::new().into() } else { body.clone() }));
        let (sections, top): (Map, Map) = all.partition(|(_, body)| body.as_map().is_some());
        Self::set(ini, report, "", &top)?;
        if self.strict {
            Self::remove_others(ini, report, "", &top);
            for name in ini.section_names().into_iter().filter(|name| !has(&sections, name)) {
                report.record("", &name, change(ini.remove_section(&name), Value::Null));
                report.say(format!("Removed section {name}"));
            }
        }
        for (name, options) in sections.iter().filter_map(|(name, body)| Some((name.to_string(), body.as_map()?))) {
            if self.strict {
                Self::remove_others(ini, report, &name, options);
            }
            Self::set(ini, report, &name, options)?;
        }
        Ok(())
    }

    fn set(ini: &mut Ini, report: &mut Report, section: &str, options: &Map) -> Result<()> {
        let (before, wanted) = (
            ini.options(section),
            if section.is_empty() {
                options.clone()
            } else {
                map! { section => options.clone() }
            },
        );
        merge::recursive(&mut report.changes, update(ini, &wanted)?);
        for key in options.keys().map(Value::to_string) {
            let is_same = before.get(key.as_str()).and_then(Value::as_str) == ini.get(section, &key).as_deref();
            report.say(format!("{} key {key}{}", if is_same { "Unchanged" } else { "Changed" }, within(section)));
        }
        Ok(())
    }

    fn remove_others(ini: &mut Ini, report: &mut Report, section: &str, wanted: &Map) {
        for key in ini.options(section).keys().map(Value::to_string).filter(|key| !has(wanted, key)) {
            report.record(section, &key, change(ini.remove(section, &key), Value::Null));
            report.say(format!(
                "{} key {key}{}",
                if section.is_empty() { "Removed" } else { "Deleted" },
                within(section)
            ));
        }
    }
}

impl OptionsAbsent {
    fn edit(&self, ini: &mut Ini, report: &mut Report) -> Result<()> {
        for (name, keys) in self.sections.iter().flatten() {
            let name = if name.is_null() { String::new() } else { name.to_string() };
            let (section, keys) = if keys.as_list().is_some() || keys.as_map().is_some() || ini.has_section(&name) {
                let keys = Names::from_argument(keys.clone(), None);
                (name, keys.map_err(|why| Error::execution(format!("Each option {why}")))?.0)
            } else {
                (String::new(), vec![name])
            };
            for key in keys {
                match ini.remove(&section, &key) {
                    Some(value) => {
                        report.record(&section, &key, value);
                        report.say(format!("Deleted key {key}{}", within(&section)));
                    }
                    None => report.say(format!("Key {key}{} does not exist", within(&section))),
                }
            }
        }
        Ok(())
    }
}

impl SectionsPresent {
    fn edit(&self, ini: &mut Ini, report: &mut Report) -> Result<()> {
        for name in &self.sections.0 {
            if ini.add_section(name)? {
                report.record("", name, change(Value::Null, Map::new()));
                report.say(format!("Created new section {name}"));
            } else {
                report.say(format!("Section unchanged {name}"));
            }
        }
        Ok(())
    }
}

impl SectionsAbsent {
    fn edit(&self, ini: &mut Ini, report: &mut Report) -> Result<()> {
        for name in &self.sections.0 {
            match ini.remove_section(name) {
                Some(options) => {
                    report.record("", name, options);
                    report.say(format!("Deleted section {name}"));
                }
                None => report.say(format!("Section {name} does not exist")),
            }
        }
        Ok(())
    }
}
