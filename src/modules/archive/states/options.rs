//! The `options` of `archive.extracted`, which Salt hands to tar or unzip.

use crate::base::{Error, Result};
use crate::host::Observer;
use crate::host::archive::{Format, Selection, Unpacking};
use crate::modules::archive::functions::option_words;

/// Compression is told from the content, and the rest is what happens anyway.
#[rustfmt::skip]
const WITHOUT_EFFECT: [&str; 26] = [
    "extract", "get", "verbose", "gzip", "gunzip", "ungzip", "bzip2", "xz", "lzma", "zstd", "auto-compress",
    "use-compress-program", "overwrite", "unlink-first", "wildcards", "no-xattrs", "no-acls", "no-selinux", "warning",
    "owner", "group", "mode", "force-local", "totals", "file", "delay-directory-restore",
];
const WITH_VALUE: [&str; 8] =
    ["strip", "strip-components", "exclude", "use-compress-program", "warning", "owner", "group", "mode"];

#[derive(Default)]
pub struct Options {
    pub selection: Selection,
    pub unpacking: Unpacking,
}

fn lacking(format: Format, option: &str) -> Error {
    Error::unsupported(format!("natron does not support the {} option '{option}'", format.name()))
        .hint("extraction is built in; docs/modules.md lists the options that it takes")
}

impl Options {
    pub fn parse(text: &str, format: Format) -> Result<Self> {
        let (mut options, mut words) = (Self::default(), option_words(text)?.into_iter().enumerate());
        while let Some((position, word)) = words.next() {
            let mut next = || words.next().map(|(_, word)| word);
            match word.strip_prefix("--") {
                Some(long) if format == Format::Tar => {
                    let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
                    let value = value.map(Into::into).or_else(|| WITH_VALUE.contains(&name).then(next)?);
                    options.take(name, value.unwrap_or_default())?;
                }
                None if position == 0 || word.starts_with('-') || word == "v" => {
                    for letter in word.trim_start_matches('-').chars() {
                        options.take_letter(format, letter, &mut next)?;
                    }
                }
                None if format == Format::Tar => options.selection.only.push(word),
                _ => return Err(lacking(format, &word)),
            }
        }
        Ok(options)
    }

    fn take_letter(&mut self, format: Format, letter: char, next: &mut dyn FnMut() -> Option<String>) -> Result<()> {
        let name = match (format, letter) {
            (Format::Tar, 'x' | 'v' | 'f' | 'z' | 'j' | 'J' | 'a' | 'U') | (Format::Zip, 'o' | 'q' | 'K') => {
                return Ok(());
            }
            (Format::Tar, 'I') => return next().map(drop).ok_or_else(|| lacking(format, "-I")),
            (Format::Tar, 'p') => "same-permissions",
            (Format::Tar, 'o') => "no-same-owner",
            (Format::Tar, 'm') => "touch",
            (Format::Tar, 'k') | (Format::Zip, 'n') => "skip-old-files",
            (Format::Zip, 'j') => {
                self.selection.flatten = true;
                return Ok(());
            }
            _ => return Err(lacking(format, &format!("-{letter}"))),
        };
        self.take(name, String::new())
    }

    fn take(&mut self, name: &str, value: String) -> Result<()> {
        let how = &mut self.unpacking;
        match name {
            "strip" | "strip-components" => {
                let refusal = |_| Error::execution(format!("--{name} needs a number, not '{value}'"));
                self.selection.strip = value.parse().map_err(refusal)?;
            }
            "exclude" => self.selection.excluded.push(value),
            "same-owner" | "no-same-owner" => how.owners = name == "same-owner",
            "numeric-owner" => how.numeric = true,
            "same-permissions" | "preserve-permissions" => how.mask = 0,
            "no-same-permissions" => how.mask = 0o7000 | Observer.umask(),
            "touch" => how.times = false,
            "skip-old-files" | "keep-old-files" => how.overwrite = false,
            _ if WITHOUT_EFFECT.contains(&name) => {}
            _ => return Err(lacking(Format::Tar, &format!("--{name}"))),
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
    fn reads_the_spellings_of_tar() {
        for text in ["xzf --strip-components=2", "z --strip 2", "-v --strip='2'", "-I zstd --strip-components 2"] {
            let selection = Options::parse(text, Format::Tar).unwrap().selection;
            assert_eq!((selection.strip, selection.only.len()), (2, 0), "{text}");
        }
        let Options { selection, unpacking } = Options::parse("xo --exclude '*.a b' app/bin", Format::Tar).unwrap();
        assert_eq!((selection.excluded, selection.only), (vec!["*.a b".into()], vec!["app/bin".into()]));
        assert!(!unpacking.owners);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn an_unknown_option_is_refused(text in any_text()) {
            for format in [Format::Tar, Format::Zip] {
                let options = format!("--to-command={text}");
                prop_assert!(Options::parse(&options, format).is_err());
            }
        }
    }
}
