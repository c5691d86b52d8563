//! The aliases file, and the mail server's database of it.

use crate::base::{Error, Result};
use crate::engine::Probe;
use crate::host::lines::{one_line, one_word};
use crate::host::{Host, TextFile, Tool};
use crate::modules::common::option;

pub struct Aliases(TextFile);

impl Aliases {
    pub fn open(probe: &Probe) -> Result<Self> {
        TextFile::open(probe.host(), option(probe, "aliases.file")?.as_str().unwrap_or("/etc/aliases")).map(Self)
    }

    /// Each name with its target.
    pub fn all(&self) -> impl Iterator<Item = (String, String)> {
        entries(&self.0.text).into_iter().filter_map(parse)
    }

    /// Of a name's entries the mail server uses the first, in any letter case.
    pub fn target(&self, name: &str) -> Option<String> {
        self.all().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, target)| target)
    }

    /// `None` removes the alias.
    pub fn set(&self, host: &Host, name: &str, target: Option<&str>) -> Result<()> {
        if self.target(name).as_deref() == target {
            return Ok(());
        }
        self.0.save(host, &edited(&self.0.text, name, target))?;
        if host.which("newaliases").is_none() {
            return Ok(());
        }
        let Err(error) = host.perform_again_on_undo(Tool::new("newaliases")).and_then(|reply| reply.checked()) else {
            return Ok(());
        };
        // With the new text in place, the next run would find nothing to do.
        TextFile::open(host, &self.0.path)?.save(host, &self.0.text).and(Err(error))
    }
}

/// The targets as the file has them. Refuses what would not read back as this one alias.
pub fn target(name: &str, targets: &[String]) -> Result<String> {
    let target = targets.join(", ").trim().to_owned();
    one_word("An alias", name).and_then(|()| one_line("An alias's target", &target))?;
    if name.contains(':') || target.is_empty() || !split_comment(&target).1.is_empty() {
        return Err(Error::execution("An alias needs a name without ':', and a target without '#' outside quotes"));
    }
    Ok(target)
}

/// A line's content, and its comment with the space before it. Within double quotes, `#` starts none.
fn split_comment(line: &str) -> (&str, &str) {
    let start = line.match_indices('#').map(|(at, _)| at).find(|at| line[..*at].matches('"').count().is_multiple_of(2));
    line.split_at(line[..start.unwrap_or(line.len())].trim_end().len())
}

/// The whole text in pieces: a line, with the indented lines that continue it and the comments up to the next.
fn entries(text: &str) -> Vec<&str> {
    let starts = text.match_indices('\n').map(|(at, _)| at + 1);
    let starts = starts.filter(|at| text[*at..].starts_with(|c: char| c != '#' && !c.is_whitespace()));
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

fn parse(entry: &str) -> Option<(String, String)> {
    let lines: Vec<_> = entry.lines().map(|line| split_comment(line).0.trim()).filter(|it| !it.is_empty()).collect();
    lines.join(" ").split_once(':').map(|(name, target)| (name.trim().into(), target.trim().into()))
}

/// The name's first entry keeps its place and its comment; its others go. Lines of comment stay.
fn edited(text: &str, name: &str, mut target: Option<&str>) -> String {
    let mut edited = String::new();
    for entry in entries(text) {
        let is_meant = parse(entry).is_some_and(|(known, _)| known.eq_ignore_ascii_case(name));
        for line in entry.split_inclusive('\n') {
            match split_comment(line.trim_end()) {
                (content, _) if !is_meant || content.is_empty() => edited += line,
                (_, comment) => edited.extend(target.take().map(|target| format!("{name}: {target}{comment}\n"))),
            }
        }
    }
    let gap = if edited.is_empty() || edited.ends_with('\n') { "" } else { "\n" };
    edited.extend(target.map(|target| format!("{gap}{name}: {target}\n")));
    edited
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn an_entry_is_replaced_with_the_lines_that_continue_it() {
        let text = "# ops: nobody\nOps: ann,  # on call\n# carol,\n  \"|post #b\"\nwww:\troot\nops: old";
        assert_eq!(entries(text).into_iter().find_map(parse), Some(("Ops".into(), "ann, \"|post #b\"".into())));
        assert_eq!(edited(text, "ops", Some("eve")), "# ops: nobody\nops: eve  # on call\n# carol,\nwww:\troot\n");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn adding_and_removing_an_alias_leaves_the_rest(text in any_text()) {
            let text = text + "\n";
            prop_assert_eq!(edited(&edited(&text, "new-one", Some("root")), "new-one", None), text);
        }
    }
}
