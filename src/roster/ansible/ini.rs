//! Inventories in INI format.

use std::collections::HashSet;

use super::inventory::{Inventory, UNGROUPED};
use super::literal;
use crate::base::config::Setting;
use crate::base::{Error, Result, Value, text};
use crate::roster::{Problems, Severity};

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
    /// Under a header that was not understood.
    Broken,
}

struct Reader<'a> {
    inventory: &'a mut Inventory,
    group: String,
    section: Section,
    /// Groups with a section of hosts or children, and those of earlier files.
    declared: HashSet<String>,
    /// Groups that need such a section, each with its place.
    mentioned: Vec<(String, String)>,
}

pub fn parse(text: &str, origin: &str, inventory: &mut Inventory, problems: &mut Problems) {
    let declared = inventory.groups.keys().cloned().collect();
    let mut reader =
        Reader { inventory, group: UNGROUPED.into(), section: Section::Hosts, declared, mentioned: Vec::new() };
    let mut here = Setting::from_value("", &Value::Null, origin);
    for line in text.split(['\n', '\r']).map(str::trim) {
        here.line += 1;
        if !line.is_empty() && !line.starts_with(['#', ';']) {
            problems.keep(reader.line(line, &here));
        }
    }
    let Reader { inventory, declared, mentioned, .. } = reader;
    for (name, place) in mentioned.iter().filter(|(name, _)| !declared.contains(name)) {
        let error = Error::config(format!("there is no group '{}'", name.escape_debug())).at(place);
        let known = inventory.groups.keys().filter(|group| declared.contains(*group)).map(String::as_str);
        let hint = match text::nearest(name, known) {
            Some(near) => format!("did you mean '{near}'?"),
            None => format!("add a section [{}], even an empty one", name.escape_debug()),
        };
        problems.add(Severity::Fatal, error.hint(hint));
    }
}

impl Reader<'_> {
    /// No message quotes a line, which may hold a password.
    fn line(&mut self, line: &str, here: &Setting) -> Result<()> {
        let fault = |message: &str| Error::config(message).at(here.place());
        let bare = line.split('#').next().unwrap_or_default().trim_end();
        if let Some(header) = bare.strip_prefix('[').and_then(|header| header.strip_suffix(']')) {
            return self.header(header, here);
        }
        match self.section {
            Section::Hosts => {
                let words = shlex::split(line).ok_or_else(|| fault("a quote is not closed"))?;
                let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
                if pattern.contains('=') {
                    return Err(fault("a variable stands where a host should")
                        .hint("put it on its host's line, or under [GROUP:vars]"));
                }
                let variables =
                    assignments.iter().map(|word| variable(word.split_once('=')?, here)).collect::<Option<Vec<_>>>();
                let variables = variables.ok_or_else(|| {
                    fault("only key=value may follow a host")
                        .hint("put no spaces around '=', and quote values with spaces")
                })?;
                self.inventory.add_hosts(&self.group, &here.beside(pattern, &Value::Null), &variables)
            }
            Section::Children if is_group_name(bare) => {
                self.inventory.add_child(&self.group, bare, here.place());
                self.mentioned.push((bare.to_owned(), here.place()));
                Ok(())
            }
            Section::Children => Err(fault("expected the name of one group")),
            Section::Vars => {
                let variable = line.split_once('=').and_then(|(key, value)| variable((key.trim(), value.trim()), here));
                self.inventory.set_group_variable(&self.group, variable.ok_or_else(|| fault("expected key=value"))?)
            }
            Section::Broken => Ok(()),
        }
    }

    fn header(&mut self, header: &str, here: &Setting) -> Result<()> {
        let (name, kind) = header.split_once(':').unwrap_or((header, "hosts"));
        self.section = match kind {
            _ if !is_group_name(name) => Section::Broken,
            "hosts" => Section::Hosts,
            "children" => Section::Children,
            "vars" => Section::Vars,
            _ => Section::Broken,
        };
        match self.section {
            Section::Broken => {
                return Err(Error::config(format!("[{}] is not a section", header.escape_debug()))
                    .at(here.place())
                    .hint("write [GROUP], [GROUP:vars] or [GROUP:children], without spaces"));
            }
            Section::Vars => self.mentioned.push((name.to_owned(), here.place())),
            Section::Hosts | Section::Children => drop(self.declared.insert(name.to_owned())),
        }
        self.inventory.add_group(name);
        self.group = name.to_owned();
        Ok(())
    }
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == ':' || c == ']')
}

fn variable((key, value): (&str, &str), here: &Setting) -> Option<Setting> {
    (!key.is_empty()).then(|| Setting { key: key.to_owned(), node: literal::parse(value, here.line), ..here.clone() })
}
