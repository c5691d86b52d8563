//! Turns `stub.sh` into the one-line scripts that start the thin: a short one that finds it, and an installer that the
//! first one reads when it is not there.

use super::payload::{self, Payload};
use super::shell::quote;
use crate::thin::{CACHED_PREFIX, UPLOAD_PREFIX};

const SCRIPT: &str = include_str!("stub.sh");

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Caching {
    #[default]
    Keep,
    /// `-t`: upload even if a copy is there.
    Replace,
    /// `-w`: remove the thin, cached or not.
    Wipe,
    /// `-W`: upload to a folder of this run's own, and leave any cached copy alone.
    Private,
}

#[derive(Default)]
pub struct Stub<'a> {
    /// Who the thin runs as.
    pub user: &'a str,
    pub thin_dir: Option<&'a str>,
    pub caching: Caching,
    /// An earlier attempt failed, so neither the cached copy nor the host's unpackers are trusted.
    pub retrying: bool,
    /// The small thin can run all that will be sent.
    pub may_be_small: bool,
    /// The thin waits for later commands.
    pub stays: bool,
    /// After this many seconds without input, the script removes what it has made, and ends.
    pub timeout: Option<u64>,
}

impl Stub<'_> {
    /// Runs the cached thin, or says `absent` with the host's system and runs the next line of input. It knows only
    /// the embedded thins; the installer finds a bundle's.
    pub fn finder(&self) -> String {
        let wipes = matches!(self.caching, Caching::Wipe | Caching::Private);
        let [wipe, wipe_cached, prune, stay] =
            [wipes, self.caching == Caching::Wipe, wipes && self.thin_dir.is_some(), self.stays]
                .map(|is_on| if is_on { "1" } else { "" });
        let usable = payload::SMALL.iter().filter(|_| self.may_be_small).chain(&*payload::ALL);
        let (thins, timeout) = (self.cached(usable), self.timeout.map(|it| it.to_string()).unwrap_or_default());
        let inputs = format!(
            r#"{}; thins="{thins}" wipe={wipe} wipe_cached={wipe_cached} prune={prune} idle_limit={timeout} stay={stay}"#,
            self.folder_inputs()
        );
        one_line(inputs, &["folders", if self.timeout.is_some() { "guard" } else { "no-guard" }, "find"])
    }

    pub fn installer(&self, thin: &Payload) -> String {
        let unpackers: Vec<_> = thin.packings().map(|(name, _)| name).filter(|_| !self.retrying).collect();
        let inputs = format!(
            r#"thins="{}" thin={} sha256={} upload={UPLOAD_PREFIX}$nonce unpackers="{}""#,
            self.cached([thin].into_iter()),
            file_and_checksum(thin),
            thin.sha256,
            unpackers.join(" ")
        );
        one_line(inputs, &["install"])
    }

    /// Succeeds if the thin has a folder on the host.
    pub fn folder_test(&self) -> String {
        one_line(self.folder_inputs(), &["folders", "has-folder"])
    }

    fn cached<'p>(&self, thins: impl Iterator<Item = &'p Payload>) -> String {
        let may_use_cache = !self.retrying && matches!(self.caching, Caching::Keep | Caching::Wipe);
        thins.filter(|_| may_use_cache).map(file_and_checksum).collect::<Vec<_>>().join(" ")
    }

    fn folder_inputs(&self) -> String {
        let user = self.user.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
        format!("w=$PWD; folder_name=natron-{user} thin_dir={}", self.thin_dir_word().unwrap_or_default())
    }

    /// `thin_dir` as a shell word that gives an absolute path.
    fn thin_dir_word(&self) -> Option<String> {
        let thin_dir = self.thin_dir?;
        Some(match thin_dir.strip_prefix("~/") {
            Some(below_home) => format!(r#""$HOME"/{}"#, quote(below_home)),
            None if thin_dir.starts_with('/') => quote(thin_dir),
            None => format!(r#""$w"/{}"#, quote(thin_dir)),
        })
    }
}

fn file_and_checksum(thin: &Payload) -> String {
    format!("{CACHED_PREFIX}{}:{}", &thin.sha256[..24], thin.crc32)
}

fn one_line(mut script: String, sections: &[&str]) -> String {
    let wanted =
        SCRIPT.split("\n## ").filter_map(|section| section.split_once('\n')).filter(|it| sections.contains(&it.0));
    let lines = wanted.flat_map(|(_, body)| body.lines()).map(str::trim);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let goes_on = [" do", " then", " else", " {", " (", " &&", " ||"].iter().any(|end| script.ends_with(end));
        script.extend([if goes_on { " " } else { "; " }, line]);
    }
    script
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Host;
    use crate::host::process::Command;

    /// Only a release carries a thin packed with xz, so a script stands in for it here.
    #[test]
    fn a_host_with_xz_gets_that_packing() {
        let run = |argv: &[&str], input: &[u8]| {
            Host::for_tests().run(&Command { stdin: Some(input.into()), ..Command::new(argv) }).unwrap().stdout
        };
        let xz = run(&["xz"], b"#!/bin/sh\nif [ $1 = install ]; then mv $0 $3; else echo started; fi\n").into();
        let thin = Payload { sha256: "0".repeat(64), gzip: "unused".into(), xz, ..Payload::default() };
        let folder = tempfile::tempdir().unwrap();
        let thin_dir = folder.path().to_str();
        let stub = Stub { user: "me", thin_dir, ..Stub::default() };
        let input = [format!("{}\n{}\n", stub.installer(&thin), thin.xz.len()).as_bytes(), &thin.upload("xz").unwrap()]
            .concat();
        assert!(run(&["sh", "-c", &stub.finder(), "sh", "N"], &input).ends_with(b"N:send xz\nstarted\n"));
    }
}
