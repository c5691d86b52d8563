//! The lines of a known_hosts file, found and changed as `ssh-keygen` would.

use super::{append, lines};
use crate::base::Result;
use crate::base::known_hosts::{Line, Marker, Names, are_spelled_out, decode, hash_name};
use crate::host::{Observer, Tool};

#[derive(Clone, Debug, PartialEq)]
pub struct HostKey {
    /// Patterns with commas between them, or one hashed name.
    pub names: String,
    pub kind: String,
    /// In base64.
    pub key: String,
}

impl HostKey {
    /// `None` for a comment, an authority or a revoked key.
    fn parse(line: &[u8]) -> Option<Self> {
        let line = String::from_utf8_lossy(line);
        let Line { names, key_type, key, .. } = Line::parse(&line).filter(|it| it.marker == Marker::Plain)?;
        Some(Self { names: names.into(), kind: key_type.into(), key: key.into() })
    }

    fn is_for(&self, name: &str) -> bool {
        Names::parse(&self.names).is_some_and(|names| names.include(&name.to_ascii_lowercase()))
    }
}

/// A file's content. A name has the form `[host]:port` unless the port is 22.
pub struct KnownHosts(pub Vec<u8>);

impl KnownHosts {
    pub fn find(&self, name: &str) -> Vec<HostKey> {
        // Each state looks for its own host, so a line that spells out others is not parsed.
        let may_name_it = |line: &&[u8]| {
            let names = line.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
            names.iter().any(|byte| b"|*?".contains(byte) || !byte.is_ascii())
                || names.split(|byte| *byte == b',').any(|other| other.eq_ignore_ascii_case(name.as_bytes()))
        };
        let candidates = lines(&self.0).filter(may_name_it).filter_map(HostKey::parse);
        candidates.filter(|it| it.is_for(name) && decode(&it.key).is_some()).collect()
    }

    /// Removes the name's keys, or those of one kind. A line for other hosts too stays, without this one. Returns the
    /// numbers of the lines.
    pub fn remove(&mut self, name: &str, kind: Option<&str>) -> Vec<usize> {
        let is_meant = |it: &HostKey| it.is_for(name) && kind.is_none_or(|kind| kind == it.kind);
        let (mut kept, mut numbers) = (Vec::new(), Vec::new());
        for (line, number) in lines(&self.0).zip(1..) {
            let Some(mut found) = HostKey::parse(line).filter(is_meant) else {
                kept.extend_from_slice(line);
                continue;
            };
            numbers.push(number);
            let rest = memchr::memmem::find(line, found.names.as_bytes()).map(|at| &line[at + found.names.len()..]);
            let others =
                found.names.split(',').filter(|other| !other.starts_with('|') && !other.eq_ignore_ascii_case(name));
            found.names = others.collect::<Vec<_>>().join(",");
            if found.is_for(name) {
                found.names += &format!(",!{name}");
            }
            if let Some(rest) = rest.filter(|_| !found.names.is_empty()) {
                kept.extend([found.names.as_bytes(), rest].concat());
            }
        }
        self.0 = kept;
        numbers
    }

    pub fn add(&mut self, HostKey { names, kind, key }: &HostKey) {
        append(&mut self.0, &format!("{names} {kind} {key}\n"));
    }

    /// Hashes every name that is spelled out. Returns whether there was one.
    pub fn hash(&mut self) -> Result<bool> {
        let (mut new, mut has_changed) = (Vec::new(), false);
        for line in lines(&self.0) {
            let Some(found) = HostKey::parse(line).filter(|it| are_spelled_out(&it.names) && decode(&it.key).is_some())
            else {
                new.extend_from_slice(line);
                continue;
            };
            let mut line = line;
            while let Some(after_mark) = line.strip_prefix("\u{feff}".as_bytes()) {
                line = after_mark;
            }
            let line = line.trim_ascii_start();
            let rest = &line[line.iter().position(u8::is_ascii_whitespace).unwrap_or_default()..];
            for name in found.names.split(',').filter(|name| !name.is_empty()) {
                append(&mut new, &hash_name(&name.to_ascii_lowercase())?);
                new.extend_from_slice(rest);
            }
            has_changed = true;
        }
        self.0 = new;
        Ok(has_changed)
    }
}

impl Observer {
    /// The keys that a server shows; none if it does not answer. Nothing proves that they are its own.
    pub fn scan_host_keys(
        &self,
        name: &str,
        port: Option<u32>,
        kind: Option<&str>,
        seconds: u32,
    ) -> Result<Vec<HostKey>> {
        const TRIES: usize = 3;
        let tool = Tool::new("ssh-keyscan").option("-p", port.map(|port| port.to_string())).option("-t", kind);
        let tool = tool.args(["-T", &seconds.to_string()]).operands([name]);
        for _ in 0..TRIES {
            let keys: Vec<_> =
                lines(self.consult(tool.clone())?.stdout.as_bytes()).filter_map(HostKey::parse).collect();
            if !keys.is_empty() {
                return Ok(keys);
            }
        }
        Ok(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn markers_and_patterns_are_not_hashed() {
        let kept = "@revoked web ssh-rsa AAAA\n*.example ssh-rsa BBBB\n";
        let mut file = KnownHosts(format!("{kept}Web,db ssh-rsa CCCC note").into());
        assert!(file.hash().unwrap() && file.0.starts_with(kept.as_bytes()));
        assert_eq!(["web", "db", "a.example", "mail"].map(|name| file.find(name).len()), [1, 1, 1, 0]);
        assert_eq!(file.remove("db", None), [4]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn adding_and_removing_a_host_leaves_the_rest(old in any_text()) {
            let old = format!("{old}\n").replace(['*', '?'], "");
            let mut file = KnownHosts(old.clone().into());
            file.add(&HostKey { names: hash_name("new.example").unwrap(), kind: "ssh-rsa".into(), key: "AAAA".into() });
            prop_assert_eq!(file.remove("new.example", None).len(), 1);
            prop_assert_eq!(&file.0, old.as_bytes());
            prop_assert!(file.hash().is_ok());
        }
    }
}
