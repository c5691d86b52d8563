//! All of apt's sources, and changes to them.

use std::path::{Path, PathBuf};

use super::apt_source::{ARCH, Source, same_set};
use super::{Edit, files_in, joined, lines, readable};
use crate::base::Result;
use crate::host::Observer;

pub const MAIN_LIST: &str = "/etc/apt/sources.list";
const PARTS: &str = "/etc/apt/sources.list.d";

pub struct Sources(Vec<File>);

struct File {
    path: PathBuf,
    original: Vec<u8>,
    pieces: Vec<Piece>,
    /// It goes once it has no source left.
    has_lost_a_source: bool,
}

/// A line, or in a `.sources` file a stanza or the space between two.
struct Piece {
    text: Vec<u8>,
    source: Option<Source>,
}

/// A source, as the numbers of its file and its piece.
#[derive(Clone, Copy, PartialEq)]
pub struct Spot(usize, usize);

pub fn has_stanzas(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sources")
}

impl File {
    fn parse(path: PathBuf, original: Vec<u8>) -> Self {
        let lines = lines(&original);
        let piece = |text: Vec<u8>| {
            let source =
                if has_stanzas(&path) { Source::from_stanza(&text) } else { Source::from_line(&readable(&text)) };
            Piece { text, source }
        };
        let is_blank = |line: &[u8]| readable(line).is_empty();
        let pieces = lines.chunk_by(|a, b| has_stanzas(&path) && is_blank(a) == is_blank(b));
        let pieces = pieces.map(|lines| piece(lines.concat())).collect();
        Self { path, original, pieces, has_lost_a_source: false }
    }

    /// Puts sources in the place of a piece, each written like that piece.
    fn replace(&mut self, index: usize, sources: Vec<Source>) {
        let (is_stanza, mut pieces, mut range) = (has_stanzas(&self.path), Vec::new(), index..index + 1);
        for source in sources {
            if is_stanza && !pieces.is_empty() {
                pieces.push(Piece { text: b"\n".into(), source: None });
            }
            let text = if is_stanza { source.stanza(&self.pieces[index].text) } else { (source.line() + "\n").into() };
            pieces.push(Piece { text, source: Some(source) });
        }
        if pieces.is_empty() {
            self.has_lost_a_source = true;
            // A stanza takes one of the gaps beside it along.
            if is_stanza && range.end < self.pieces.len() {
                range.end += 1;
            } else if is_stanza {
                range.start = index.saturating_sub(1);
            }
        }
        self.pieces.splice(range, pieces);
    }

    /// `like` is a stanza whose other fields the source keeps.
    fn append(&mut self, source: Source, like: Vec<u8>) {
        if has_stanzas(&self.path) && self.pieces.last().is_some_and(|last| !readable(&last.text).is_empty()) {
            self.pieces.push(Piece { text: b"\n".into(), source: None });
        }
        self.pieces.push(Piece { text: like, source: None });
        self.replace(self.pieces.len() - 1, vec![source]);
    }
}

impl Observer {
    /// `also` is a file to count in, though it may not exist or may lie where apt does not look.
    pub fn apt_sources(&self, also: Option<&Path>) -> Result<Sources> {
        let mut paths = vec![PathBuf::from(MAIN_LIST)];
        paths.extend(files_in(PARTS, &[".list", ".sources"]));
        paths.extend(also.filter(|also| !paths.iter().any(|path| path == also)).map(Path::to_owned));
        let read = |path: PathBuf| self.read(&path).map(|content| File::parse(path, content.unwrap_or_default()));
        paths.into_iter().map(read).collect::<Result<_>>().map(Sources)
    }
}

impl Sources {
    pub fn all(&self) -> Vec<(Spot, &Source)> {
        let mut all = Vec::new();
        for (number, file) in self.0.iter().enumerate() {
            let pieces = file.pieces.iter().enumerate();
            all.extend(pieces.filter_map(|(index, piece)| Some((Spot(number, index), piece.source.as_ref()?))));
        }
        all
    }

    pub fn path(&self, spot: Spot) -> &Path {
        &self.0[spot.0].path
    }

    /// A source's line as it is written; `None` for a stanza.
    pub fn written(&self, spot: Spot) -> Option<String> {
        (!has_stanzas(self.path(spot))).then(|| readable(&self.0[spot.0].pieces[spot.1].text).trim().into())
    }

    /// The sources with the type, address and suite of `named`, and one of its components if it has any.
    pub fn matching(&self, named: &Source) -> Vec<(Spot, &Source)> {
        let shares = |it: &Source| named.comps.is_empty() || named.comps.iter().any(|comp| it.comps.contains(comp));
        self.all().into_iter().filter(|(_, source)| source.covers(named) && shares(source)).collect()
    }

    /// Puts `source` and `others` in the place of `old`, or adds it. With a `file`, `source` ends up there; with
    /// `is_alone` too, nothing else does.
    pub fn put(
        &mut self,
        old: Option<Spot>,
        source: Source,
        mut others: Vec<Source>,
        file: Option<&Path>,
        is_alone: bool,
    ) {
        let named = file.and_then(|path| self.0.iter().position(|file| file.path == path));
        let home = named.or(old.map(|spot| spot.0)).unwrap_or(0);
        let mut like = Vec::new();
        if let Some(Spot(number, index)) = old {
            if number == home && !is_alone {
                others.push(source);
                return self.0[number].replace(index, others);
            }
            if has_stanzas(&self.0[number].path) {
                like.clone_from(&self.0[number].pieces[index].text);
            }
            self.0[number].replace(index, others);
        }
        if is_alone {
            self.0[home].pieces.clear();
        }
        self.0[home].append(source, like);
    }

    /// Takes the components of `named` from each source of its architectures, or of any if it names none.
    pub fn remove(&mut self, named: &Source) {
        let found = self.matching(named).into_iter().map(|(spot, source)| (spot, source.clone()));
        for (Spot(number, index), source) in found.rev().collect::<Vec<_>>() {
            if named.architectures().is_empty() || same_set(&source.architectures(), &named.architectures()) {
                let (mut part, mut others) = source.split_off(named);
                part.comps.retain(|comp| !named.comps.is_empty() && !named.comps.contains(comp));
                others.extend((!part.comps.is_empty()).then_some(part));
                self.0[number].replace(index, others);
            }
        }
    }

    pub fn edits(&self) -> Vec<Edit> {
        let edit = |file: &File| {
            let is_spent = file.has_lost_a_source
                && file.path.starts_with(PARTS)
                && file.pieces.iter().all(|it| it.source.is_none() && is_remark(&it.text));
            let content = (!is_spent).then(|| joined(file.pieces.iter().map(|piece| &piece.text)));
            (content.as_ref() != Some(&file.original)).then(|| Edit { path: file.path.clone(), content })
        };
        self.0.iter().filter_map(edit).collect()
    }
}

fn is_remark(text: &[u8]) -> bool {
    lines(text).iter().map(|line| readable(line)).all(|line| line.is_empty() || line.trim_start().starts_with('#'))
}

/// What a source has to become. It may keep the options that `wanted` does not name, such as its key.
pub fn revised(old: &Source, wanted: &Source, keeps_options: bool, sets_comment: bool) -> Source {
    let mut new = wanted.clone();
    if keeps_options {
        new.options = old.options.iter().filter(|(key, _)| key != ARCH).cloned().collect();
        wanted.options.iter().for_each(|(key, value)| new.set_option(key, value));
    }
    if !sets_comment {
        new.comment.clone_from(&old.comment);
    }
    new
}

/// Whether the two differ only in order.
pub fn is_equivalent(a: &Source, b: &Source) -> bool {
    let options = |source: &Source| -> Vec<_> {
        source.options.iter().flat_map(|(key, list)| list.split(',').map(move |it| format!("{key}={it}"))).collect()
    };
    (a.disabled, a.comment.trim()) == (b.disabled, b.comment.trim())
        && [(&a.types, &b.types), (&a.uris, &b.uris), (&a.suites, &b.suites), (&a.comps, &b.comps)]
            .iter()
            .all(|(a, b)| same_set(a, b))
        && same_set(&options(a), &options(b))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn after(name: &str, content: &[u8], change: impl FnOnce(&mut Sources)) -> Vec<Option<Vec<u8>>> {
        let mut sources = Sources(vec![File::parse(Path::new(PARTS).join(name), content.into())]);
        change(&mut sources);
        sources.edits().into_iter().map(|edit| edit.content).collect()
    }

    fn source(line: &str) -> Source {
        Source::from_line(line).unwrap()
    }

    #[test]
    fn other_lines_keep_their_bytes() {
        let old = b"\xef\xbb\xbf# caf\xe9\r\ndeb  http://a s main contrib\r\n#deb http://b s main";
        let new = after("a.list", old, |all| {
            all.remove(&source("deb http://a/ s contrib"));
            all.put(None, source("deb http://c s main"), Vec::new(), None, false);
        });
        let expected = b"\xef\xbb\xbf# caf\xe9\r\ndeb http://a s main\n#deb http://b s main\ndeb http://c s main\n";
        assert_eq!(new, [Some(expected.to_vec())]);
    }

    #[test]
    fn a_file_goes_with_its_last_source() {
        let stanza = |uri| format!("Types: deb\nURIs: http://{uri}\nSuites: s\nComponents: main\n");
        let remove = |all: &mut Sources| all.remove(&source("deb http://a s main"));
        assert_eq!(after("a.sources", stanza("a").as_bytes(), remove), [None]);
        for both in [[stanza("a"), stanza("b")], [stanza("b"), stanza("a")]] {
            assert_eq!(after("a.sources", both.join("\n").as_bytes(), remove), [Some(stanza("b").into())]);
        }
        assert_eq!(after("a.list", b"deb http://a s main\nunread\n", remove), [Some(b"unread\n".into())]);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn reading_changes_nothing(content in prop::collection::vec(prop::sample::select(&b"de b:#\n\r\xff"[..]), 0..40)) {
            for name in ["a.list", "a.sources"] {
                prop_assert!(after(name, &content, |_| ()).is_empty());
            }
        }
    }
}
