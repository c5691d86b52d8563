//! `ini.*`: options and sections of INI files.

use std::path::{Path, PathBuf};

use super::system::Ini;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions};
use crate::host::{Host, Observer, TextFile};

functions! {
    /// Return an INI file's options and sections.
    struct GetIni as "ini.get_ini", Reads => get_ini {
        /// The file.
        file_name: PathBuf,
        format: Format,
    }

    /// Return a section's options.
    struct GetSection as "ini.get_section", Reads => get_section {
        /// The file.
        file_name: PathBuf,
        /// The section.
        section: String,
        format: Format,
    }

    /// Return an option's value, or None.
    struct GetOption as "ini.get_option", Reads => get_option {
        /// The file.
        file_name: PathBuf,
        /// The section; None for the top of the file.
        section: Option<String>,
        /// The option.
        option: String,
        format: Format,
    }

    /// Set options, and return what changed.
    struct SetOption as "ini.set_option" => set_option {
        /// The file. It is made if need be.
        file_name: PathBuf,
        /// A map of options for each section, and values for the top of the file.
        sections: Option<Map> = None,
        format: Format,
        /// Write no spaces around the separator.
        no_spaces: bool = false,
    }

    /// Remove an option, and return its value.
    struct RemoveOption as "ini.remove_option" => remove_option {
        /// The file.
        file_name: PathBuf,
        /// The section; None for the top of the file.
        section: Option<String>,
        /// The option.
        option: String,
        format: Format,
    }

    /// Remove a section, and return its options.
    struct RemoveSection as "ini.remove_section" => remove_section {
        /// The file.
        file_name: PathBuf,
        /// The section.
        section: String,
        format: Format,
    }

    pub struct Format {
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding: UTF-8 or Latin-1.
        encoding: Option<String> = None,
    }
}

fn get_ini(args: GetIni, cx: &Ctx) -> Result<Map> {
    let ini = args.format.open(cx.host(), &args.file_name, false)?.ini;
    let sections = ini.section_names().into_iter().map(|name| (Value::from(&name), ini.options(&name).into()));
    Ok(ini.options("").into_iter().chain(sections).collect::<Map>())
}

fn get_section(args: GetSection, cx: &Ctx) -> Result<Map> {
    Ok(args.format.open(cx.host(), &args.file_name, false)?.ini.options(&args.section))
}

fn get_option(args: GetOption, cx: &Ctx) -> Result<Option<String>> {
    Ok(args.format.open(cx.host(), &args.file_name, false)?.ini.get(&args.section.unwrap_or_default(), &args.option))
}

fn set_option(args: SetOption, cx: &Ctx) -> Result<Map> {
    args.format
        .open(cx.host(), &args.file_name, args.no_spaces)?
        .edit(cx.host(), |ini| update(ini, &args.sections.unwrap_or_default()))
}

fn remove_option(args: RemoveOption, cx: &Ctx) -> Result<Option<String>> {
    args.format
        .open(cx.host(), &args.file_name, false)?
        .edit(cx.host(), |ini| Ok(ini.remove(&args.section.unwrap_or_default(), &args.option)))
}

fn remove_section(args: RemoveSection, cx: &Ctx) -> Result<Option<Map>> {
    args.format.open(cx.host(), &args.file_name, false)?.edit(cx.host(), |ini| Ok(ini.remove_section(&args.section)))
}

/// A file, and what it is to hold.
pub struct Document {
    file: TextFile,
    old: Ini,
    pub ini: Ini,
}

impl Format {
    pub fn open(&self, host: &Observer, path: &Path, no_spaces: bool) -> Result<Document> {
        let file = TextFile::open_as(host, path, self.encoding.as_deref())?;
        let ini = Ini::parse(&file.text, &self.separator, no_spaces)?;
        Ok(Document { file, old: ini.clone(), ini })
    }
}

impl Document {
    pub fn is_changed(&self) -> bool {
        self.ini.to_string() != self.old.to_string()
    }

    /// A file whose options stay the same keeps its layout too.
    pub fn save(&self, host: &Host) -> Result<()> {
        if self.is_changed() { self.file.save(host, &self.ini.to_string()) } else { Ok(()) }
    }

    fn edit<T>(mut self, host: &Host, change: impl FnOnce(&mut Ini) -> Result<T>) -> Result<T> {
        let answer = change(&mut self.ini)?;
        self.save(host).map(|()| answer)
    }
}

pub fn change(before: impl Into<Value>, after: impl Into<Value>) -> Value {
    map! { "before" => before.into(), "after" => after.into() }.into()
}

/// Sets options and whole sections, and returns what changed.
pub fn update(ini: &mut Ini, sections: &Map) -> Result<Map> {
    let mut changes = Map::new();
    for (name, body) in sections {
        let Value::Map(options) = body else {
            changes.extend(set(ini, "", name, body)?);
            continue;
        };
        let (section, mut changed) = (name.to_string(), Map::new());
        let is_new = ini.add_section(&section)?;
        for (key, value) in options {
            changed.extend(set(ini, &section, key, value)?);
        }
        if is_new {
            changes.insert(section.as_str().into(), change(Value::Null, ini.options(&section)));
        } else if !changed.is_empty() {
            changes.insert(section.into(), changed.into());
        }
    }
    Ok(changes)
}

fn set(ini: &mut Ini, section: &str, key: &Value, value: &Value) -> Result<Option<(Value, Value)>> {
    if value.as_map().is_some() {
        return Err(Error::execution(format!(
            "The option '{key}' in section {section} is a map, but sections do not nest"
        )));
    }
    let changed = ini.set(section, &key.to_string(), &value.to_string())?;
    Ok(changed.map(|(before, after)| (key.to_string().into(), change(before, after))))
}
