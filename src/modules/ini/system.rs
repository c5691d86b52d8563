//! INI files. One that changes is laid out afresh, as Salt does: `key = value`, and a blank line before each section.

use std::fmt::{self, Display};

use crate::base::{Error, Map, Result, Value};
use crate::host::lines::one_line;

#[derive(Clone, Debug, PartialEq)]
pub struct Ini {
    /// The first has no name, and holds what precedes all headings. Names may repeat.
    sections: Vec<Section>,
    separator: String,
    /// The separator as it is written.
    joint: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Section {
    name: String,
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
enum Line {
    /// A comment, a blank line, or anything else.
    Other(String),
    Option(Setting),
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Setting {
    key: String,
    /// With the further lines that are indented beneath it.
    value: String,
    /// An option that is indented beneath a comment keeps its indentation, and what stands between key and value.
    layout: Option<(String, String)>,
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn depth(line: &str) -> usize {
    indent(line).chars().map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

/// A line's key, what follows it, and its value.
fn split<'l>(line: &'l str, separator: &str) -> Option<[&'l str; 3]> {
    let line = line.trim_start();
    let first = line.chars().next()?.len_utf8();
    let at = first + line[first..].find(separator)?;
    let (key, value) = (line[..at].trim_end(), line[at + separator.len()..].trim_start());
    Some([key, &line[key.len()..line.len() - value.len()], value])
}

impl Section {
    fn parse(name: &str, mut text: &[&str], separator: &str) -> Self {
        while let [blank, rest @ ..] = text
            && blank.trim().is_empty()
        {
            text = rest;
        }
        while let [rest @ .., blank] = text
            && blank.trim().is_empty()
        {
            text = rest;
        }
        // How deep the last option is, and the last whose indentation is dropped.
        let (mut lines, mut last, mut margin) = (Vec::new(), 0, 0);
        for line in text {
            if let Some(Line::Option(above)) = lines.last_mut().filter(|_| depth(line) > last && !is_comment(line)) {
                above.value.extend(["\n", line]);
            } else if let Some([key, joint, value]) = split(line, separator).filter(|_| !is_comment(line)) {
                last = depth(line);
                let layout = (last > margin && !lines.is_empty()).then(|| (indent(line).into(), joint.into()));
                margin = if layout.is_some() { margin } else { last };
                lines.push(Line::Option(Setting { key: key.into(), value: value.into(), layout }));
            } else {
                lines.push(Line::Other((*line).into()));
            }
        }
        Self { name: name.into(), lines }
    }

    fn options(&self) -> impl DoubleEndedIterator<Item = &Setting> {
        self.lines.iter().filter_map(|line| if let Line::Option(option) = line { Some(option) } else { None })
    }

    /// Options that are indented more deeply than the one above are read as its further lines. This makes them options,
    /// so that they are not lost with its value.
    fn separate_options(&mut self, separator: &str) {
        let as_option = |line: &str| {
            let [key, joint, value] = split(line, separator)?;
            let layout = Some((indent(line).into(), joint.into()));
            let is_name = key.chars().all(|c| c.is_alphanumeric() || " _-.:".contains(c));
            is_name.then(|| Line::Option(Setting { key: key.into(), value: value.into(), layout }))
        };
        for mut line in std::mem::take(&mut self.lines) {
            let mut further = Vec::new();
            if let Line::Option(Setting { value, .. }) = &mut line
                && let Some((first, rest)) = value.split_once('\n').filter(|(first, _)| !first.trim().is_empty())
                && let Some(options) = rest.lines().map(as_option).collect()
            {
                (*value, further) = (first.into(), options);
            }
            self.lines.extend([line].into_iter().chain(further));
        }
    }

    /// Changes the first option of that key, and drops the rest.
    fn replace(&mut self, key: &str, mut value: Option<&str>) {
        self.lines.retain_mut(|line| match line {
            Line::Other(text) => text.trim() != key,
            Line::Option(option) if option.key == key => {
                value.take().map(|value| option.value = value.into()).is_some()
            }
            _ => true,
        });
    }

    /// In place of a comment that shows the option, or else at the end.
    fn add(&mut self, key: &str, value: &str, separator: &str) {
        let shows_it = |line: &Line| match line {
            Line::Other(text) if text.starts_with('#') => {
                split(text.trim_start_matches('#'), separator).is_some_and(|[shown, ..]| shown == key)
            }
            _ => false,
        };
        let place = self.lines.iter().position(shows_it).inspect(|place| drop(self.lines.remove(*place)));
        let place = place.unwrap_or(self.lines.len());
        // With less indentation than the next option, it would take that for a part of its value.
        let layout = if let Some(Line::Option(next)) = self.lines.get(place) { next.layout.clone() } else { None };
        self.lines.insert(place, Line::Option(Setting { key: key.into(), value: value.into(), layout }));
    }
}

impl Ini {
    pub fn parse(text: &str, separator: &str, no_spaces: bool) -> Result<Self> {
        let (separator, joint) = match separator.trim() {
            _ if separator.is_empty() || separator.contains('\n') => {
                return Err(Error::execution("The separator must be text without line breaks, such as '='"));
            }
            "" if separator.contains('\t') => ("\t", "\t".into()),
            "" => (" ", " ".into()),
            mark => (mark, if no_spaces { mark.into() } else { format!(" {mark} ") }),
        };
        let mut parts = vec![("", Vec::new())];
        for line in text.lines() {
            // A comment beside a header moves below it.
            let whole = line.trim();
            let is_noted = |at: &usize| !whole.ends_with(']') && whole[at + 1..].trim_start().starts_with(['#', ';']);
            let end = whole.find(']').filter(is_noted);
            let (head, note) = whole.split_at(end.map_or(whole.len(), |at| at + 1));
            // A list may be the further line of a value.
            let is_name = |name: &&str| {
                !name.is_empty() && (depth(line) == 0 || !(name.contains(',') || name.starts_with(['"', '\''])))
            };
            match head.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(is_name) {
                Some(name) => parts.push((name, Vec::from_iter(end.map(|_| note.trim_start())))),
                None => parts.last_mut().into_iter().for_each(|part| part.1.push(line)),
            }
        }
        let sections = parts.iter().map(|(name, lines)| Section::parse(name, lines, separator)).collect();
        Ok(Self { sections, separator: separator.into(), joint })
    }

    fn named<'i>(&'i self, name: &'i str) -> impl Iterator<Item = &'i Section> {
        self.sections.iter().filter(move |section| section.name == name)
    }

    pub fn section_names(&self) -> Vec<String> {
        let names: indexmap::IndexSet<_> = self.sections.iter().skip(1).map(|section| section.name.clone()).collect();
        names.into_iter().collect()
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    /// A section's options; the top level's if the name is empty. Of a repeated key, the last counts.
    pub fn options(&self, section: &str) -> Map {
        self.named(section).flat_map(Section::options).map(|it| ((&it.key).into(), (&it.value).into())).collect()
    }

    pub fn get(&self, section: &str, key: &str) -> Option<String> {
        self.named(section).flat_map(Section::options).filter(|it| it.key == key).last().map(|it| it.value.clone())
    }

    /// Whether it was missing.
    pub fn add_section(&mut self, name: &str) -> Result<bool> {
        one_line("A section's name", name)?;
        let is_new = !self.has_section(name);
        self.sections.extend(is_new.then(|| Section { name: name.into(), lines: Vec::new() }));
        Ok(is_new)
    }

    pub fn remove_section(&mut self, name: &str) -> Option<Map> {
        let old = (!name.is_empty() && self.has_section(name)).then(|| self.options(name))?;
        self.sections.retain(|section| section.name != name);
        Some(old)
    }

    fn separate_options(&mut self, section: &str) {
        self.sections.iter_mut().filter(|it| it.name == section).for_each(|it| it.separate_options(&self.separator));
    }

    /// Returns the value before and after, if they differ.
    pub fn set(&mut self, section: &str, key: &str, value: &str) -> Result<Option<(Option<String>, String)>> {
        let value = value.trim_start_matches([' ', '\t']).trim_end_matches('\n');
        let alone = Self::parse(&format!("{key}{}{value}\n", self.joint), &self.separator, false)?;
        if alone.get("", key).as_deref() != Some(value) || [key, value].concat().contains(['\r', '\0']) {
            return Err(Error::execution(format!(
                "The option {} would not read back as given",
                Value::from(key).repr()
            ))
            .hint("keep separators and line breaks out of its name, and indent the further lines of its value"));
        }
        if !value.contains('\n') {
            self.separate_options(section);
        }
        let values: Vec<_> = self.named(section).flat_map(Section::options).filter(|it| it.key == key).collect();
        let old = values.iter().rfind(|it| it.value != value).map(|it| it.value.clone());
        if old.is_none() && !values.is_empty() {
            return Ok(None);
        }
        self.add_section(section)?;
        let mut sections = self.sections.iter_mut().filter(|it| it.name == section);
        match old {
            Some(_) => sections.for_each(|section| section.replace(key, Some(value))),
            None => sections.next_back().into_iter().for_each(|section| section.add(key, value, &self.separator)),
        }
        Ok(Some((old, value.into())))
    }

    pub fn remove(&mut self, section: &str, key: &str) -> Option<String> {
        self.separate_options(section);
        let is_bare = |line: &Line| matches!(line, Line::Other(text) if text.trim() == key && !key.is_empty());
        let has_bare = self.named(section).any(|section| section.lines.iter().any(is_bare));
        let old = self.get(section, key).or(has_bare.then(String::new))?;
        self.sections.iter_mut().filter(|it| it.name == section).for_each(|section| section.replace(key, None));
        Some(old)
    }
}

impl Display for Ini {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut gap = "";
        for Section { name, lines } in &self.sections {
            if !name.is_empty() {
                writeln!(f, "{gap}[{name}]")?;
            }
            for line in lines {
                match line {
                    Line::Other(text) => writeln!(f, "{text}"),
                    Line::Option(Setting { key, value, layout: None }) => writeln!(f, "{key}{}{value}", self.joint),
                    Line::Option(Setting { key, value, layout: Some((indent, joint)) }) => {
                        writeln!(f, "{indent}{key}{joint}{value}")
                    }
                }?;
            }
            gap = if name.is_empty() && lines.is_empty() { "" } else { "\n" };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn what_salt_would_lose_is_kept() {
        let text = "[Peer]\n#ip = 0\nip = 1\nip = 2\n\n[Peer]\nip = 3\n\n[smb]\n# note\n   a=1\n   b=2\n";
        let mut ini = Ini::parse(text, "=", false).unwrap();
        assert_eq!(ini.set("smb", "a", "9"), Ok(Some((Some("1".into()), "9".into()))));
        assert_eq!(ini.to_string(), text.replace("a=1", "a=9"));
    }

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn an_option_is_refused_or_reads_back_alone(section in any_text(), key in any_text(), value in any_text()) {
            let mut ini = Ini::parse("[kept]\nkept = 1\n", "=", false).unwrap();
            if ini.set(&section, &key, &value).is_ok() {
                let mut read = Ini::parse(&ini.to_string(), "=", false).unwrap();
                prop_assert_eq!(read.set(&section, &key, &value), Ok(None));
                prop_assert_eq!(read.sections.iter().flat_map(Section::options).count(), 2);
            }
        }

        #[test]
        fn any_file_can_be_read(lines in prop::collection::vec(any_text(), 0..6)) {
            let mut ini = Ini::parse(&lines.join("\n"), ":", false).unwrap();
            ini.set("new", "key", "value").unwrap();
            prop_assert_eq!(Ini::parse(&ini.to_string(), ":", false).unwrap().get("new", "key"), Some("value".into()));
        }
    }
}
