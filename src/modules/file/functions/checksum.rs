//! Checksums of files, and the many ways to give a `source_hash`.

use std::io::{self, Write};
use std::path::Path;

use sha2::digest::DynDigest;

use super::paths::{Name, basename};
use crate::base::{Context, Error, Map, Result, map};
use crate::engine::{Ctx, Files, Ignored, Unsupported, Url, functions};
use crate::host::Observer;

/// Each kind, and its length in hex digits.
const KINDS: [(&str, usize); 6] =
    [("md5", 32), ("sha1", 40), ("sha224", 56), ("sha256", 64), ("sha384", 96), ("sha512", 128)];
const LENGTHS: &str = "md5 (32), sha1 (40), sha224 (56), sha256 (64), sha384 (96), sha512 (128)";

pub enum Hasher {
    Md5(md5::Context),
    Sha(Box<dyn DynDigest>),
}

impl Hasher {
    pub fn new(kind: &str) -> Result<Self> {
        Ok(Self::Sha(match kind {
            "md5" => return Ok(Self::Md5(md5::Context::new())),
            "sha1" => Box::new(sha1::Sha1::default()),
            "sha224" => Box::new(sha2::Sha224::default()),
            "sha256" => Box::new(sha2::Sha256::default()),
            "sha384" => Box::new(sha2::Sha384::default()),
            "sha512" => Box::new(sha2::Sha512::default()),
            _ => return Err(Error::execution(format!("Invalid hash type: {kind}")).hint(format!("use {LENGTHS}"))),
        }))
    }

    pub fn finish(self) -> String {
        match self {
            Self::Md5(context) => hex::encode(context.finalize().0),
            Self::Sha(mut digest) => {
                let mut sum = vec![0; digest.output_size()];
                let _ = digest.finalize_into_reset(&mut sum);
                hex::encode(sum)
            }
        }
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Md5(context) => context.consume(bytes),
            Self::Sha(digest) => digest.update(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn of_file(host: &Observer, path: &Path, kind: &str) -> Result<String> {
    let mut hasher = Hasher::new(kind)?;
    let mut file = io::BufReader::with_capacity(64 << 10, host.open_regular(path)?);
    io::copy(&mut file, &mut hasher).context(|| format!("cannot read {}", path.display()))?;
    Ok(hasher.finish())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sum {
    pub kind: &'static str,
    /// In lower case.
    pub digits: String,
}

/// The names by which a line of a file of sums may speak of the file.
pub struct Subject<'a> {
    pub hash_name: &'a str,
    pub file: &'a str,
    pub source: &'a Url,
}

impl Sum {
    fn of_digits(digits: &str) -> Option<Self> {
        let (kind, _) = KINDS.iter().find(|(_, length)| *length == digits.len())?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| Self { kind, digits: digits.to_lowercase() })
    }

    fn in_line(line: &str) -> Option<Self> {
        line.split(|c: char| !c.is_ascii_alphanumeric()).find_map(Self::of_digits)
    }

    pub fn into_map(self) -> Map {
        map! { "hash_type" => self.kind, "hsum" => self.digits }
    }

    /// Reads a `source_hash`: digits, `kind=digits`, or the place of a file of sums.
    pub fn read(given: &str, subject: &Subject, files: &Files, saltenv: &str) -> Result<Self> {
        let given = given.trim();
        let invalid = || {
            let shown = crate::host::web::redact(given);
            Error::execution(format!("Source hash {shown} format is invalid")).hint(format!(
                "give a hash, <hash_type>=<hash>, or the path or URL of a file of hashes; the types are {LENGTHS}"
            ))
        };
        if given.starts_with('/') || given.contains("://") {
            let url = Url::parse(given, saltenv)?;
            let list =
                files.load(&url)?.ok_or_else(|| Error::execution(format!("Source hash file {url} not found")))?;
            return Self::find(&String::from_utf8_lossy(&list), subject).ok_or_else(invalid);
        }
        let Some((kind, digits)) = given.split_once('=') else { return Self::of_digits(given).ok_or_else(invalid) };
        let (kind, sum) = (kind.trim(), Self::of_digits(digits.trim()).ok_or_else(invalid)?);
        if sum.kind.eq_ignore_ascii_case(kind) {
            return Ok(sum);
        }
        let (length, fitting) = (sum.digits.len(), sum.kind);
        let error = Error::execution(format!("Invalid length ({length}) for hash type '{kind}'"));
        Err(error.hint(format!("a hash of that length is of type '{fitting}'")))
    }

    /// The sum on the line that names the file best, or else the first.
    pub fn find(list: &str, subject: &Subject) -> Option<Self> {
        let lines = list.lines().map(str::trim).filter_map(|line| Some((line, Self::in_line(line)?)));
        let lines: Vec<_> = lines.collect();
        let source = subject.source.to_string();
        let names = [
            (subject.hash_name, subject.hash_name, " \t*"),
            (subject.file, basename(subject.file), " \t*/\\"),
            (&source, subject.source.file_name(), " \t*/\\"),
        ];
        let named = names.iter().filter(|(_, last, _)| !last.is_empty()).find_map(|(whole, last, marks)| {
            lines.iter().find(|(line, _)| {
                line.strip_suffix(last).is_some_and(|before| before.ends_with(|c| marks.contains(c)))
                    || line.strip_prefix(whole).is_some_and(|after| after.starts_with(char::is_whitespace))
                    || line.contains(&format!(" ({last}) = "))
            })
        });
        named.or(lines.first()).map(|(_, sum)| sum.clone())
    }
}

functions! {
    /// Return a file's checksum.
    pub struct GetHash as "file.get_hash", Reads => get_hash {
        /// The file.
        path: Name,
        /// md5, sha1, sha224, sha256, sha384 or sha512.
        form: String = "sha256",
        _chunk_size: Ignored = None,
    }

    /// Return a file's checksum, or "File not found".
    pub struct GetSum as "file.get_sum", Reads => get_sum {
        /// The file.
        path: Name,
        /// md5, sha1, sha224, sha256, sha384 or sha512.
        form: String = "sha256",
    }

    /// Return the `hash_type` and `hsum` that a `source_hash` stands for.
    pub struct GetSourceSum as "file.get_source_sum", Reads => get_source_sum {
        /// The file that the source is for.
        file_name: String = "",
        /// The source.
        source: String = "",
        /// Digits, `sha256=digits`, or the place of a file of checksums.
        source_hash: String = "",
        /// The name by which that file lists the source.
        source_hash_name: Option<String> = None,
        /// The environment of `salt://` files.
        saltenv: String = "base",
        /// If false, accept any certificate of an https server.
        verify_ssl: bool = true,
        _source_hash_sig: Unsupported = None,
    }

    /// Return the `hash_type` and `hsum` that a file of checksums on the host has for a file, or `None`.
    pub struct ExtractHash as "file.extract_hash", Reads => extract_hash {
        /// The file of checksums.
        hash_fn: Name,
        /// Only checksums of this type; of any if it is empty.
        hash_type: Option<String> = "sha256",
        /// The file that is looked for.
        file_name: String = "",
        /// Its source.
        source: String = "",
        /// The name by which it is listed.
        source_hash_name: Option<String> = None,
    }

    /// Say whether a file has a checksum.
    pub struct CheckHash as "file.check_hash", Reads => check_hash {
        /// The file.
        path: Name,
        /// The digits, perhaps after `sha256=` or `md5:`.
        file_hash: String,
    }
}

fn get_hash(args: GetHash, cx: &Ctx) -> Result<String> {
    of_file(cx.host(), &args.path, &args.form)
}

fn get_sum(args: GetSum, cx: &Ctx) -> Result<String> {
    if cx.host().is_file(&args.path) { of_file(cx.host(), &args.path, &args.form) } else { Ok("File not found".into()) }
}

fn get_source_sum(args: GetSourceSum, cx: &Ctx) -> Result<Map> {
    let source = Url::parse(&args.source, &args.saltenv).unwrap_or_else(|_| Url::Local((&args.source).into()));
    let hash_name = args.source_hash_name.as_deref().unwrap_or_default();
    let subject = Subject { hash_name, file: &args.file_name, source: &source };
    let read = || Sum::read(&args.source_hash, &subject, &cx.files, &args.saltenv);
    cx.files.verifying(args.verify_ssl, read).map(Sum::into_map)
}

fn extract_hash(args: ExtractHash, cx: &Ctx) -> Result<Option<Map>> {
    let missing = || Error::execution(format!("{} does not exist", args.hash_fn));
    let list = cx.host().read_text(&args.hash_fn)?.ok_or_else(missing)?;
    let kind = args.hash_type.as_deref().filter(|given| KINDS.iter().any(|(kind, _)| kind == given));
    let lines =
        list.lines().filter(|line| Sum::in_line(line).is_some_and(|sum| kind.is_none_or(|kind| sum.kind == kind)));
    let source = Url::parse(&args.source, "base").unwrap_or_else(|_| Url::Local((&args.source).into()));
    let hash_name = args.source_hash_name.as_deref().unwrap_or_default();
    let subject = Subject { hash_name, file: &args.file_name, source: &source };
    Ok(Sum::find(&lines.collect::<Vec<_>>().join("\n"), &subject).map(Sum::into_map))
}

fn check_hash(args: CheckHash, cx: &Ctx) -> Result<bool> {
    let given = &args.file_hash;
    let by_length = || Some((Sum::of_digits(given)?.kind, given.as_str()));
    let (kind, digits) = given
        .split_once([':', '='])
        .or_else(by_length)
        .ok_or_else(|| Error::invocation(format!("Hash {given} (length: {}) is none of {LENGTHS}", given.len())))?;
    Ok(of_file(cx.host(), &args.path, kind)?.eq_ignore_ascii_case(digits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_line_that_names_the_file() {
        let [a, b, c, d] = ["a", "B", "c", "d"].map(|digit| digit.repeat(32));
        let list = format!("# sums\r\n{a}  other-x.tgz\r\n{b} *./x.tgz\r\n/opt/y {c}\r\nMD5 (z.tgz) = {d}\r\n");
        let source = Url::Web("http://127.0.0.1/files/x.tgz?v=1".into());
        let found =
            |hash_name, file, source| Sum::find(&list, &Subject { hash_name, file, source }).map(|sum| sum.digits);
        assert_eq!(found("", "/opt/none", &source), Some(b.to_lowercase()));
        assert_eq!(found("", "/opt/y", &source), Some(c));
        assert_eq!(found("z.tgz", "/opt/y", &source), Some(d));
        assert_eq!(found("", "/opt/none", &Url::Local("/none".into())), Some(a));
    }
}
