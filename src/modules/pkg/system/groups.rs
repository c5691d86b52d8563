//! dnf's and yum's groups of packages.

use std::collections::BTreeSet;

use super::{Manager, Packages, dnf, require_name};
use crate::base::{Error, Map, Result, Value, map};

/// The kinds of a group's members.
pub const KINDS: [&str; 4] = ["mandatory", "optional", "default", "conditional"];

#[derive(Debug, Default, PartialEq)]
pub struct Group {
    pub title: Option<String>,
    pub id: Option<String>,
    pub description: String,
    /// Its members are then groups.
    pub is_environment: bool,
    /// In the order of [`KINDS`].
    pub members: [BTreeSet<String>; 4],
}

impl Packages {
    fn ask_of_groups(&self, words: &[&str], name: Option<&str>) -> Result<String> {
        if self.manager != Manager::Dnf {
            return Err(self.lacks("groups of packages"));
        }
        self.consult(dnf::group_command(self).args(words).operands(name))?.checked()
    }

    /// What `pkg.group_list` returns.
    pub fn groups(&self) -> Result<Map> {
        let hidden = if dnf::program() == "dnf5" { "--hidden" } else { "hidden" };
        Ok(read_list(&self.ask_of_groups(&["list", hidden], None)?))
    }

    /// With `expand`, an environment has the packages of its groups.
    pub fn group(&self, name: &str, expand: bool) -> Result<Group> {
        require_name(name)?;
        let mut group = read_group(&self.ask_of_groups(&["info"], Some(name))?)
            .ok_or_else(|| Error::execution(format!("Group '{name}' not found")))?;
        if expand && group.is_environment {
            // An optional group is no part of an installation, so none of its packages is.
            let [mandatory, optional, default, _] = std::mem::take(&mut group.members);
            for member in mandatory.iter().chain(&default).chain(&optional) {
                // The mark tells a group from an environment of the same name.
                let inner = self.group(&format!("@{member}"), false).or_else(|_| self.group(member, false))?;
                for (kind, packages) in inner.members.into_iter().enumerate() {
                    group.members[if optional.contains(member) { 1 } else { kind }].extend(packages);
                }
            }
        }
        Ok(group)
    }
}

/// dnf 4 and yum list names below each heading. dnf 5 has a table, whose last column says whether one is installed.
fn read_list(listing: &str) -> Map {
    const SECTIONS: [(&str, &str); 4] = [
        ("installed groups:", "installed"),
        ("available groups:", "available"),
        ("installed environment groups:", "installed environments"),
        ("available environment groups:", "available environments"),
    ];
    let (mut lists, mut languages, mut heading) = (<[Vec<&str>; 4]>::default(), Map::new(), String::new());
    for line in listing.lines() {
        let (item, words) = (line.trim(), line.split_whitespace().collect::<Vec<_>>());
        if !line.starts_with(' ') {
            heading = item.to_lowercase();
            if let [id, _, .., answer @ ("yes" | "no")] = words[..] {
                lists[usize::from(answer == "no")].push(id);
            }
        } else if let Some(section) = SECTIONS.iter().position(|(title, _)| *title == heading) {
            lists[section].push(item);
        } else if let Some((name, language)) = item.strip_suffix(']').and_then(|item| item.rsplit_once(" [")) {
            languages.insert(item.into(), map! { "name" => name, "language" => language }.into());
        }
    }
    let lists = SECTIONS.iter().zip(lists).map(|((_, key), names)| (Value::from(*key), Value::from(names)));
    lists.chain([("available languages".into(), languages.into())]).collect()
}

/// dnf 4 and yum list members below a heading. dnf 5 starts beside it, and goes on in lines that start with a colon.
fn read_group(text: &str) -> Option<Group> {
    let (mut group, mut kind) = (Group::default(), None);
    for line in text.lines().map(str::trim) {
        let (key, value) = line.split_once(':').filter(|_| !line.is_empty()).unwrap_or(("", line));
        let is_member = line.starts_with(':') || kind.is_some() && !line.ends_with(':') && !line.contains(": ");
        let (key, mut value) = (key.trim().to_lowercase(), value.trim());
        match key.as_str() {
            _ if is_member => value = line.trim_start_matches([':', '=', '+', '-', ' ']),
            // A name may match several.
            "group" | "environment group" | "name" if group.title.is_some() => break,
            "group" | "environment group" | "name" => {
                (group.title, group.is_environment) = (Some(value.into()), key == "environment group");
            }
            "group-id" | "environment-id" | "id" if group.id.is_none() => group.id = Some(value.into()),
            "description" => group.description = value.into(),
            _ => {
                let (first, last) = key.split_once(' ').unwrap_or_default();
                let first = if first == "required" { KINDS[0] } else { first };
                kind = KINDS.iter().position(|kind| *kind == first);
                group.is_environment |= kind.is_some() && last == "groups";
            }
        }
        if let Some(kind) = kind.filter(|_| !value.is_empty()) {
            group.members[kind].insert(value.into());
        }
    }
    (group.title.is_some() || group.id.is_some()).then_some(group)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn reads_a_group_of_each_manager() {
        let yum = "\nGroup: Tools\n Group-Id: tools\n Description: Some: all.\n Mandatory Packages:\n   =a\n   +b\n Default Packages:\n    c\n";
        let dnf5 = "Id                   : tools\nName                 : Tools\nDescription          : Some: all.\n\
                    Installed            : no\nMandatory packages   : a\n                     : b\nDefault packages     : c\n";
        let members =
            [&["a", "b"][..], &[], &["c"], &[]].map(|names| names.iter().map(|name| (*name).into()).collect());
        let (title, id) = (Some("Tools".into()), Some("tools".into()));
        let expected = Some(Group { title, id, description: "Some: all.".into(), is_environment: false, members });
        assert_eq!(read_group(yum), expected);
        assert_eq!(read_group(dnf5), expected);
        assert_eq!(read_group(""), None);
    }

    #[test]
    fn reads_the_list_of_each_manager() {
        let list = read_list("Installed Groups:\n   A b\nAvailable Language Groups:\n   Welsh Support [cy]\nDone\n");
        assert_eq!(list["installed"].repr(), "['A b']");
        assert_eq!(
            list["available languages"].repr(),
            "{'Welsh Support [cy]': {'name': 'Welsh Support', 'language': 'cy'}}"
        );
        let list = read_list("ID     Name   Installed\ncore   The core   yes\ntools  Tools   no\n");
        assert_eq!((list["installed"].repr(), list["available"].repr()), ("['core']".into(), "['tools']".into()));
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn what_follows_a_group_cannot_rename_it(noise in any_text()) {
            let group = read_group(&format!("Group: A\n Mandatory Packages:\n   a\n{noise}")).unwrap();
            prop_assert_eq!(group.title.as_deref(), Some("A"));
            prop_assert!(group.members[0].contains("a"));
        }
    }
}
