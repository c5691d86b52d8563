//! One of apt's sources, as a line of a `.list` file or a stanza of a `.sources` file.

use super::{joined, lines, readable};
use crate::base::{Error, Result};

pub const ARCH: &str = "arch";
pub const SIGNED_BY: &str = "signed-by";
pub const TRUSTED: &str = "trusted";

/// The options that a stanza spells differently, and whose values it separates by spaces.
const LIST_FIELDS: [(&str, &str); 3] = [(ARCH, "Architectures"), ("lang", "Languages"), ("target", "Targets")];
const OWN_FIELDS: [&str; 5] = ["types", "uris", "suites", "components", "enabled"];

/// It stands for every combination of its types, addresses and suites. A line has one of each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    pub disabled: bool,
    pub types: Vec<String>,
    pub uris: Vec<String>,
    pub suites: Vec<String>,
    pub comps: Vec<String>,
    /// As a line spells them.
    pub options: Vec<(String, String)>,
    pub comment: String,
}

/// Splits at spaces outside square brackets, which hold options or the name of a CD.
fn words(text: &str) -> Vec<String> {
    let mut is_inside = false;
    let ends_word = |c: char| {
        is_inside = (is_inside || c == '[') && c != ']';
        c.is_whitespace() && !is_inside
    };
    text.split(ends_word).filter(|word| !word.is_empty()).map(Into::into).collect()
}

pub fn same_uri(a: &str, b: &str) -> bool {
    // Launchpad serves each PPA under two names.
    let plain = |uri: &str| uri.trim_end_matches('/').replace("https://ppa.launchpadcontent.", "http://ppa.launchpad.");
    plain(a) == plain(b)
}

pub fn same_set(a: &[String], b: &[String]) -> bool {
    a.iter().all(|item| b.contains(item)) && b.iter().all(|item| a.contains(item))
}

impl Source {
    /// A line that is commented out is a disabled source.
    pub fn from_line(line: &str) -> Option<Self> {
        let line = line.trim();
        let rest = line.strip_prefix('#').unwrap_or(line);
        let (rest, comment) = rest.split_once('#').unwrap_or((rest, ""));
        let mut words = words(rest).into_iter().peekable();
        let kind = words.next().filter(|kind| ["deb", "deb-src", "rpm", "rpm-src"].contains(&kind.as_str()))?;
        let options = words.next_if(|word| word.starts_with('[')).unwrap_or_default();
        let options = options.trim_matches(['[', ']']).split_whitespace();
        let options = options.map(|option| option.split_once('=').map(|(key, value)| (key.into(), value.into())));
        Some(Self {
            disabled: line.starts_with('#'),
            options: options.collect::<Option<_>>()?,
            types: vec![kind],
            uris: vec![words.next().filter(|uri| uri.contains(':'))?],
            suites: vec![words.next()?],
            comps: words.collect(),
            comment: comment.into(),
        })
    }

    pub fn line(&self) -> String {
        let options: Vec<_> = self.options.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let mut words = Vec::from_iter(self.disabled.then(|| "#".to_owned()));
        words.extend(self.types.first().cloned());
        words.extend((!options.is_empty()).then(|| format!("[{}]", options.join(" "))));
        words.extend(self.uris.first().into_iter().chain(self.suites.first()).chain(&self.comps).cloned());
        words.extend((!self.comment.is_empty()).then(|| format!("#{}", self.comment)));
        words.join(" ")
    }

    /// Fails unless each part would be read back from a file as that part.
    pub fn refuse_ambiguity(&self) -> Result<()> {
        let reads_back = |one: Self| {
            let line = one.line();
            !line.contains(char::is_control) && Self::from_line(&line) == Some(one)
        };
        let each = self.combinations();
        if !each.is_empty() && each.into_iter().all(reads_back) {
            return Ok(());
        }
        Err(Error::execution(format!("{:?} is not a source that apt can read", self.line()))
            .hint("the address, suite, components and options must each be one word, and the comment one line"))
    }

    pub fn from_stanza(stanza: &[u8]) -> Option<Self> {
        let mut source = Self::default();
        let lines = lines(stanza);
        let header = lines.iter().map(|line| readable(line)).map_while(|line| Some(line.strip_prefix('#')?.to_owned()));
        source.comment = header.collect::<Vec<_>>().join("\n");
        for Field { name, value, .. } in fields(&lines) {
            match name.as_str() {
                "types" => source.types = words(&value),
                "uris" => source.uris = words(&value),
                "suites" => source.suites = words(&value),
                "components" => source.comps = words(&value),
                "enabled" => {
                    source.disabled =
                        ["no", "false", "without", "off", "disable", "0"].contains(&&*value.to_lowercase());
                }
                _ => source.options.push(match LIST_FIELDS.iter().find(|it| it.1.eq_ignore_ascii_case(&name)) {
                    Some((key, _)) => ((*key).into(), words(&value).join(",")),
                    None => (name, value),
                }),
            }
        }
        (!source.combinations().is_empty()).then_some(source)
    }

    /// `old` with the fields that differ rewritten, and all else as it was.
    pub fn stanza(&self, old: &[u8]) -> Vec<u8> {
        let (before, mut lines) = (Self::from_stanza(old).unwrap_or_default(), lines(old));
        let (old_fields, new_fields) = (before.field_values(), self.field_values());
        let dropped = old_fields.iter().filter(|(name, _)| new_fields.iter().all(|(other, _)| other != name));
        let changed = new_fields.iter().filter(|field| !old_fields.contains(field)).cloned();
        for (name, value) in dropped.map(|(name, _)| (name.clone(), String::new())).chain(changed) {
            let found = fields(&lines).into_iter().find(|field| field.name.eq_ignore_ascii_case(&name));
            let line = (!value.is_empty()).then(|| format!("{name}: {value}\n").into_bytes());
            lines.splice(found.map_or(lines.len()..lines.len(), |field| field.lines), line);
        }
        if self.comment != before.comment {
            let header = lines.iter().take_while(|line| readable(line).starts_with('#')).count();
            lines.splice(..header, self.comment.lines().map(|line| format!("#{line}\n").into_bytes()));
        }
        joined(&lines)
    }

    /// In the order in which Salt writes a new stanza.
    fn field_values(&self) -> Vec<(String, String)> {
        let lists =
            [("Types", &self.types), ("URIs", &self.uris), ("Suites", &self.suites), ("Components", &self.comps)];
        let mut all: Vec<_> = lists.iter().map(|(name, list)| ((*name).to_owned(), list.join(" "))).collect();
        all.push(("Enabled".into(), if self.disabled { "no" } else { "" }.into()));
        for (key, value) in self.options.iter().filter(|(key, _)| !OWN_FIELDS.contains(&key.as_str())) {
            let capital = |word: &str| {
                word.chars().take(1).map(|c| c.to_ascii_uppercase()).chain(word.chars().skip(1)).collect::<String>()
            };
            // `arch+=` and `arch-=` add to and take from the default.
            let (base, suffix) = [("+", "-Add"), ("-", "-Remove")]
                .iter()
                .find_map(|(sign, suffix)| Some((key.strip_suffix(sign)?, *suffix)))
                .unwrap_or((key, ""));
            all.push(match LIST_FIELDS.iter().find(|it| it.0 == base) {
                Some((_, name)) => (format!("{name}{suffix}"), value.replace(',', " ")),
                None => (key.split('-').map(capital).collect::<Vec<_>>().join("-"), value.clone()),
            });
        }
        let order = ["Trusted", "Enabled", "Signed-By", "Architectures"];
        all[lists.len()..].sort_by_key(|(name, _)| order.iter().position(|it| it == name).unwrap_or(order.len()));
        all.retain(|(_, value)| !value.is_empty());
        all
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// An empty value removes it.
    pub fn set_option(&mut self, key: &str, value: &str) {
        match self.options.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value.into(),
            None => self.options.push((key.into(), value.into())),
        }
        self.options.retain(|(_, value)| !value.is_empty());
    }

    pub fn architectures(&self) -> Vec<String> {
        self.option(ARCH).into_iter().flat_map(|list| list.split(',')).map(Into::into).collect()
    }

    /// One source for each line that it stands for.
    pub fn combinations(&self) -> Vec<Self> {
        let mut all = Vec::new();
        for uri in &self.uris {
            for suite in &self.suites {
                for kind in &self.types {
                    let [types, uris, suites] = [kind, uri, suite].map(|one| vec![one.clone()]);
                    all.push(Self { types, uris, suites, ..self.clone() });
                }
            }
        }
        all
    }

    /// Whether it has the other's first type, address and suite.
    pub fn covers(&self, other: &Self) -> bool {
        let has = |ours: &[String], theirs: &[String]| theirs.first().is_some_and(|first| ours.contains(first));
        has(&self.types, &other.types)
            && has(&self.suites, &other.suites)
            && other.uris.first().is_some_and(|first| self.uris.iter().any(|uri| same_uri(uri, first)))
    }

    /// The combination that `one` names, and sources that stand for all the others.
    pub fn split_off(&self, one: &Self) -> (Self, Vec<Self>) {
        let (mut part, mut others) = (self.clone(), Vec::new());
        type Axis = fn(&mut Source) -> &mut Vec<String>;
        let axes: [(Axis, &[String]); 3] =
            [(|it| &mut it.suites, &one.suites), (|it| &mut it.uris, &one.uris), (|it| &mut it.types, &one.types)];
        for (axis, named) in axes {
            let is_named = |item: &String| named.iter().any(|name| same_uri(name, item));
            let mut other = part.clone();
            axis(&mut other).retain(|item| !is_named(item));
            axis(&mut part).retain(is_named);
            if !axis(&mut other).is_empty() {
                others.push(other);
            }
        }
        (part, others)
    }
}

struct Field {
    /// In lower case.
    name: String,
    value: String,
    lines: std::ops::Range<usize>,
}

fn fields(lines: &[Vec<u8>]) -> Vec<Field> {
    let mut all = Vec::<Field>::new();
    for (index, line) in lines.iter().map(|line| readable(line)).enumerate().filter(|(_, it)| !it.starts_with('#')) {
        if let Some(last) = all.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            last.value = format!("{}\n{line}", last.value).trim().into();
            last.lines.end = index + 1;
        } else if let Some((name, value)) = line.split_once(':') {
            all.push(Field { name: name.to_lowercase(), value: value.trim().into(), lines: index..index + 1 });
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn reads_and_writes_lines() {
        for line in [
            "deb http://h/debian stable main contrib",
            "# deb-src [arch=amd64,i386 signed-by=/k.gpg] http://[::1]/d s main # why",
            "deb cdrom:[Debian 12 _Bookworm_]/ bookworm main",
            "deb [trusted=yes] file:/srv/repo ./",
        ] {
            assert_eq!(Source::from_line(line).unwrap().line(), line);
        }
        let spaced = Source::from_line("#deb  [ arch=amd64 ]\thttp://h s c\r").unwrap();
        assert_eq!(spaced.line(), "# deb [arch=amd64] http://h s c");
        for none in ["", "# deb lines go here", "deb http://h", "deb [arch=amd64 http://h s c", "ppa:a/b"] {
            assert_eq!(Source::from_line(none), None, "{none}");
        }
    }

    #[test]
    fn a_stanza_keeps_what_is_not_changed() {
        let old = b"# caf\xe9\r\ntypes: deb\nURIs: http://h\nSuites: a\n b\nComponents: main\nSigned-By:\n -----BEGIN\n .\n x\nEnabled: no";
        let mut source = Source::from_stanza(old).unwrap();
        assert!(source.disabled && source.suites == ["a", "b"]);
        assert_eq!(source.stanza(old), old);
        (source.disabled, source.suites) = (false, vec!["c".into()]);
        source.set_option(ARCH, "amd64,i386");
        let new = b"# caf\xe9\r\ntypes: deb\nURIs: http://h\nSuites: c\nComponents: main\nSigned-By:\n -----BEGIN\n .\n x\nArchitectures: amd64 i386\n";
        assert_eq!(source.stanza(old), new);
    }

    #[test]
    fn splitting_loses_no_other_combination() {
        let whole = Source::from_stanza(b"Types: deb deb-src\nURIs: http://a/ http://b\nSuites: x y\n").unwrap();
        let (part, others) = whole.split_off(&Source::from_line("deb http://a y").unwrap());
        assert_eq!(part.line(), "deb http://a/ y");
        let lines = |all: &[Source]| all.iter().flat_map(Source::combinations).map(|it| it.line()).collect::<Vec<_>>();
        let (mut after, mut before) = (lines(&[others, vec![part]].concat()), lines(&[whole]));
        after.sort();
        before.sort();
        assert_eq!(after, before);
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn a_part_is_refused_or_reads_back(part in any_text(), place in 0..3) {
            let mut source = Source::from_line("deb http://h s main").unwrap();
            match place {
                0 => source.suites = vec![part.clone()],
                1 => source.comps.push(part.clone()),
                _ => source.set_option(SIGNED_BY, &part),
            }
            if source.refuse_ambiguity().is_ok() {
                prop_assert_eq!(Source::from_stanza(&source.stanza(b"")), Some(source));
            }
            prop_assert_eq!(Source::from_stanza(part.as_bytes()), None);
        }
    }
}
