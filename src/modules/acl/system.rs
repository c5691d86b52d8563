//! POSIX access control lists, through getfacl and setfacl.

use crate::base::{Error, Result};
use crate::host::lines::unescape;
use crate::host::{Aspect, Follow, Host, Observer, Tool};

/// One file's part of getfacl's output.
#[derive(Debug, Default)]
pub struct Listing {
    /// `file`, `owner`, `group` and perhaps `flags`.
    pub heading: Vec<(String, String)>,
    pub entries: Vec<Entry>,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub class: Class,
    /// Empty for the file's own user or group, the mask and others.
    pub name: String,
    /// Those that the mask leaves: 4 to read, 2 to write, 1 to run.
    pub rights: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Class {
    /// `user`, `group`, `mask` or `other`.
    pub kind: &'static str,
    /// Whether it is what new files in a folder get.
    pub is_default: bool,
}

impl Class {
    /// From `user`, `d:group`, `default:u` and so on.
    pub fn parse(text: &str) -> Result<Self> {
        let rest = text.strip_prefix("default:").or(text.strip_prefix("d:"));
        let name = rest.unwrap_or(text);
        let kind = ["user", "group", "mask", "other"].into_iter().find(|kind| *kind == name || kind[..1] == *name);
        let unknown = || Error::execution("ACL Type does not exist");
        Ok(Self { kind: kind.ok_or_else(unknown)?, is_default: rest.is_some() })
    }

    /// The number of a user or group, which is safe in setfacl's lists. `None` if there is no such account.
    pub fn id(self, host: &Observer, name: &str) -> Option<String> {
        let id = match self.kind {
            _ if name.is_empty() => return Some(String::new()),
            "user" => host.user(name).map(|user| user.uid),
            "group" => host.group(name).map(|group| group.gid),
            _ => return Some(String::new()),
        };
        id.or(name.parse().ok()).map(|id| id.to_string())
    }

    fn spell(self, id: &str) -> String {
        format!("{}{}:{id}", if self.is_default { "d:" } else { "" }, &self.kind[..1])
    }
}

/// Letters of `rwxX-`, or an octal digit.
pub struct Rights {
    pub bits: u8,
    /// `X`: only folders and programs may be run.
    is_conditional: bool,
    text: String,
}

impl Rights {
    pub fn parse(text: &str) -> Result<Self> {
        let digit = text.parse().ok().filter(|bits| *bits < 8 && text.len() == 1);
        if digit.is_none() && !text.chars().all(|c| "rwxX-".contains(c)) {
            return Err(Error::execution(format!("'{text}' are not permissions")).hint("use the letters rwxX-"));
        }
        let is_conditional = text.contains('X') && !text.contains('x');
        let text = if text.is_empty() { "-" } else { text };
        Ok(Self { bits: digit.unwrap_or(bits(&text.to_lowercase())), is_conditional, text: text.into() })
    }

    pub fn are_met(&self, found: u8, is_folder: bool) -> bool {
        found == self.bits || (self.is_conditional && !is_folder && found == self.bits & !1)
    }
}

fn bits(letters: &str) -> u8 {
    [('r', 4), ('w', 2), ('x', 1)].into_iter().filter(|(letter, _)| letters.contains(*letter)).map(|it| it.1).sum()
}

impl Listing {
    pub fn said(&self, key: &str) -> &str {
        self.heading.iter().find(|(name, _)| name == key).map_or("", |(_, value)| value)
    }

    pub fn rights(&self, class: Class, name: &str) -> Option<u8> {
        self.entries.iter().find(|entry| entry.class == class && entry.name == name).map(|entry| entry.rights)
    }
}

fn parse(text: &str) -> Vec<Listing> {
    let entry = |line: &str| {
        let (line, effective) = line.split_once("#effective:").map_or((line, None), |(a, b)| (a, Some(b)));
        let (rest, rights) = line.rsplit_once(':')?;
        let (class, name) = rest.rsplit_once(':')?;
        Some(Entry {
            class: Class::parse(class).ok()?,
            name: unescape(name),
            rights: bits(effective.unwrap_or(rights)),
        })
    };
    let listing = |block: &str| {
        let mut listing = Listing::default();
        for line in block.split('\n') {
            match line.strip_prefix("# ").and_then(|line| line.split_once(": ")) {
                Some((key, value)) => listing.heading.push((key.into(), unescape(&value.replace(r"\\", r"\134")))),
                None => listing.entries.extend(entry(line)),
            }
        }
        listing
    };
    text.split_terminator("\n\n").map(listing).collect()
}

/// The files that a call is about.
#[derive(Clone, Copy)]
pub struct Subject<'p> {
    pub paths: &'p [String],
    pub recursive: bool,
}

impl Subject<'_> {
    fn tool(self, program: &str, options: &[&str]) -> Result<Tool> {
        if self.paths.is_empty() {
            return Err(Error::execution("You need to specify at least one file or directory to work with!"));
        }
        // Even after `--`, a lone dash means the names on standard input.
        let paths = self.paths.iter().map(|path| if path == "-" { "./-" } else { path });
        Ok(Tool::new(program).flag("-R", self.recursive).args(options).args(["--"]).operands(paths))
    }

    pub fn read(self, host: &Observer, numeric: bool) -> Result<Vec<Listing>> {
        let options = ["--absolute-names", "--numeric"];
        Ok(parse(&host.consult(self.tool("getfacl", &options[..1 + usize::from(numeric)])?)?.checked()?))
    }

    fn change(self, host: &Host, options: &[&str]) -> Result<()> {
        let note = if self.recursive { Host::note_tree } else { Host::note_file };
        self.paths.iter().try_for_each(|path| note(host, path.as_ref(), Follow::Any, Aspect::Attributes))?;
        host.without_notes(|| host.perform(self.tool("setfacl", options)?))?.checked().map(drop)
    }

    pub fn wipe(self, host: &Host) -> Result<()> {
        self.change(host, &["-b"])
    }

    /// With `alone`, all other entries go.
    pub fn grant(self, host: &Host, class: Class, names: &[String], rights: &Rights, alone: bool) -> Result<()> {
        let entry = |name: &String| {
            let id =
                class.id(host, name).ok_or_else(|| Error::execution(format!("there is no {} '{name}'", class.kind)))?;
            Ok(format!("{}:{}", class.spell(&id), rights.text))
        };
        let entries = names.iter().map(entry).collect::<Result<Vec<_>>>()?.join(",");
        self.change(host, &["-b", "-m", &entries][usize::from(!alone)..])
    }

    pub fn revoke(self, host: &Host, class: Class, names: &[String]) -> Result<()> {
        let entries: Vec<_> = names.iter().filter_map(|name| class.id(host, name)).map(|id| class.spell(&id)).collect();
        if entries.is_empty() { Ok(()) } else { self.change(host, &["-x", &entries.join(",")]) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};
    use crate::host::lines::escape;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_files_entries_are_read(name in any_text()) {
            let shown = name.split('\\').map(escape).collect::<Vec<_>>().join(r"\\");
            let listings = parse(&format!("# file: {shown}\nuser::rw-\ndefault:group:4:rwx\t#effective:r-x\n\n"));
            prop_assert_eq!(listings[0].said("file"), name);
            prop_assert_eq!(listings[0].rights(Class::parse("d:g").unwrap(), "4"), Some(5));
        }
    }
}
