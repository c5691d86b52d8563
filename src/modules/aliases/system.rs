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
    pub fn all(&self) -> impl Iterator<Item = (&str, String)> {
        entries(&self.0.text).into_iter().filter_map(parse)
    }

    /// Of a name's entries the mail server uses the first.
    pub fn target(&self, name: &str) -> Option<String> {
        self.all().find(|(known, _)| *known == name).map(|(_, target)| target)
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
        let Err(error) = host.perform(Tool::new("newaliases")).and_then(|reply| reply.checked()) else { return Ok(()) };
        // With the new text in place, the next run would find nothing to do.
        TextFile::open(host, &self.0.path)?.save(host, &self.0.text).and(Err(error))
    }
}

/// The targets as the file has them. Refuses what would not read back as this one alias.
pub fn target(name: &str, targets: &[String]) -> Result<String> {
    let target = targets.join(", ").trim().to_owned();
    one_word("An alias", name).and_then(|()| one_line("An alias's target", &target))?;
    if name.contains(':') || target.is_empty() || target.contains('#') {
        return Err(Error::execution("An alias needs a name without ':', and a target without '#'"));
    }
    Ok(target)
}

/// The whole text in pieces: a line, with the indented lines that continue it.
fn entries(text: &str) -> Vec<&str> {
    let starts = text.match_indices('\n').map(|(at, _)| at + 1).filter(|at| !text[*at..].starts_with([' ', '\t']));
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

fn parse(entry: &str) -> Option<(&str, String)> {
    let (name, target) = entry.split_once(':').filter(|(name, _)| !name.contains(['#', '\n']))?;
    let lines = target.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    Some((name.trim(), lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")))
}

/// The name's first entry keeps its place and its comment; its others go.
fn edited(text: &str, name: &str, mut target: Option<&str>) -> String {
    let mut edited = String::new();
    for entry in entries(text) {
        if parse(entry).is_none_or(|(known, _)| known != name) {
            edited += entry;
        } else if let Some(target) = target.take() {
            let line = entry.lines().next().unwrap_or_default();
            let comment = line.find('#').map_or("", |at| &line[line[..at].trim_end().len()..]);
            edited += &format!("{name}: {target}{comment}\n");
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
        let text = "# ops: nobody\nops: ann,  # on call\n  bob\nwww:\troot\nops: old";
        assert_eq!(entries(text).into_iter().find_map(parse), Some(("ops", "ann, bob".into())));
        assert_eq!(edited(text, "ops", Some("eve")), "# ops: nobody\nops: eve  # on call\nwww:\troot\n");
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
