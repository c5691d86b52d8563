//! Payloads in a file: a tar.gz of each one's packings, and a manifest with their digests.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bytes::Bytes;
use flate2::Compression;
use sha2::{Digest, Sha256};

use super::payload::{PROGRAM, Payload, SOURCE};
use crate::base::{Context, Error, ErrorKind, Map, Result, Value, json, map, text};

/// Under this name, a bundle beside the program or in the configuration folder is found unasked.
pub const USUAL_NAME: &str = "natron-payloads.tar.gz";
const FORMAT_VERSION: i32 = 1;
const NATRON_VERSION: &str = env!("CARGO_PKG_VERSION");
const MANIFEST: &str = "manifest.json";
const MAX_MANIFEST_BYTES: usize = 64 << 10;
/// For the whole archive, once it is unpacked.
const MAX_BYTES: u64 = 256 << 20;
const MAX_MEMBERS: usize = 100;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const CURE: &str = "use the bundle of this natron's release, or run `natron bundle` with a build of the same source";

/// By file name.
type Members = HashMap<String, Bytes>;

pub fn read(path: &Path) -> Result<Vec<Payload>> {
    log::debug!("reading the bundle {}", path.display());
    let payloads = File::open(path).context(|| "cannot read it").and_then(|file| unpack(file, MAX_BYTES));
    let place = format!("the payload bundle {}", path.display());
    payloads.map_err(|error| error.of_kind(ErrorKind::Deploy).at(place).hint(CURE))
}

/// Replaces the file in one step. The same payloads always give the same bytes.
pub fn write(path: &Path, payloads: &[Payload]) -> Result<()> {
    // Renaming would put the bundle in the place of a device or a pipe.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(
            Error::config(format!("{} is not a file", path.display())).hint(format!("name one, as {USUAL_NAME}"))
        );
    }
    let replace = || {
        let folder = path.parent().unwrap_or(path);
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
        pack(payloads, &mut file)?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    replace().context(|| format!("cannot write {}", path.display()))
}

fn member_name(arch: &str, unpacker: &str) -> String {
    format!("{PROGRAM}-{arch}.{}", if unpacker == "gzip" { "gz" } else { unpacker })
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn pack(payloads: &[Payload], out: impl Write) -> io::Result<()> {
    let describe = |payload: &Payload| {
        let packings: Map = payload.packings().map(|(name, bytes)| (name.into(), digest(bytes).into())).collect();
        Value::from(map! {
            "program" => PROGRAM,
            "arch" => &payload.arch,
            "sha256" => &payload.sha256,
            "crc32" => payload.crc32,
            "packings" => packings,
        })
    };
    let listed: Value = payloads.iter().map(describe).collect();
    let manifest =
        map! { "version" => FORMAT_VERSION, "natron" => NATRON_VERSION, "source" => SOURCE, "payloads" => listed };
    let manifest = json::to_string(&manifest.into(), &json::Style { indent: Some(2), ..Default::default() }) + "\n";

    // The members are packed already, and stored ones are the quickest to read.
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(out, Compression::none()));
    let mut add = |name: &str, bytes: &[u8]| {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, bytes)
    };
    add(MANIFEST, manifest.as_bytes())?;
    for payload in payloads {
        for (unpacker, bytes) in payload.packings() {
            add(&member_name(&payload.arch, unpacker), bytes)?;
        }
    }
    archive.into_inner()?.finish().map(drop)
}

fn unpack(file: impl Read, limit: u64) -> Result<Vec<Payload>> {
    let members = members(file, limit)?;
    let manifest = members.get(MANIFEST).ok_or_else(|| Error::config(format!("it has no {MANIFEST}")))?;
    if manifest.len() > MAX_MANIFEST_BYTES {
        return Err(Error::config(format!("{MANIFEST} is larger than {} KiB", MAX_MANIFEST_BYTES >> 10)));
    }
    let manifest = text::decode(manifest.to_vec(), MANIFEST)?;
    let manifest = json::parse(&manifest).map_err(|error| error.at(MANIFEST))?;
    let version: i32 = field(&manifest, "version", Value::as_int)?;
    if version != FORMAT_VERSION {
        return Err(Error::config(format!("it has format {version}, and this natron reads format {FORMAT_VERSION}")));
    }
    let (natron, source) = (field(&manifest, "natron", word)?, field(&manifest, "source", sha256)?);
    if source != SOURCE {
        return Err(Error::config(format!(
            "it was built from other source: it is for natron {natron} ({source:.12}), and this is {NATRON_VERSION} \
             ({SOURCE:.12})"
        )));
    }
    field(&manifest, "payloads", Value::as_list)?.iter().map(|entry| payload(entry, &members)).collect()
}

fn payload(entry: &Value, members: &Members) -> Result<Payload> {
    let arch = field(entry, "arch", word)?;
    let packings = field(entry, "packings", Some)?;
    let packing = |unpacker| {
        let (name, expected) = (member_name(arch, unpacker), field(packings, unpacker, sha256)?);
        match members.get(&name) {
            Some(bytes) if digest(bytes) == expected => Ok(bytes.clone()),
            Some(_) => Err(Error::config(format!("{name} does not match its digest"))),
            None => Err(Error::config(format!("it has no {name}"))),
        }
    };
    Ok(Payload {
        arch: arch.into(),
        sha256: field(entry, "sha256", sha256)?.into(),
        crc32: field(entry, "crc32", Value::as_int)?,
        gzip: packing("gzip")?,
        xz: if packings.get("xz").is_some() { packing("xz")? } else { Bytes::new() },
        ..Payload::default()
    })
}

fn field<'a, T>(entry: &'a Value, key: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<T> {
    entry.get(key).and_then(read).ok_or_else(|| Error::config(format!("{MANIFEST} has no proper `{key}`")))
}

fn word(value: &Value) -> Option<&str> {
    value
        .as_str()
        .filter(|text| text.len() <= 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c)))
}

/// It becomes a part of the host's script.
fn sha256(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
}

/// Nothing is written to disk, so a member's folder does not matter.
fn members(file: impl Read, limit: u64) -> Result<Members> {
    let mut file = BufReader::new(file);
    // Safari takes the gzip off a download.
    let is_gzip = file.fill_buf().context(|| "cannot read it")?.starts_with(&GZIP_MAGIC);
    let stream: Box<dyn Read> = if is_gzip { Box::new(flate2::bufread::GzDecoder::new(file)) } else { Box::new(file) };
    let (mut stream, mut members, mut count) = (stream.take(limit), Members::new(), 0);
    let mut read = || {
        for entry in tar::Archive::new(&mut stream).entries()?.take(MAX_MEMBERS + 1) {
            let (mut entry, mut bytes) = (entry?, Vec::new());
            count += 1;
            // A sparse member could grow past the limit.
            if entry.header().entry_type().is_file() {
                entry.read_to_end(&mut bytes)?;
                members.insert(entry.path()?.file_name().unwrap_or_default().to_string_lossy().into(), bytes.into());
            }
        }
        // gzip's own check comes at the end.
        io::copy(&mut stream, &mut io::sink())
    };
    match read() {
        _ if stream.limit() == 0 || count > MAX_MEMBERS => {
            Err(Error::config(format!("it holds more than {} MiB or {MAX_MEMBERS} files", limit >> 20)))
        }
        Err(cause) if cause.raw_os_error().is_some() => Err(cause).context(|| "cannot read it"),
        Err(_) => Err(Error::config("it is not a tar.gz file, or is damaged")),
        Ok(_) => Ok(members),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing;

    fn sample(arch: &str, gzip: Vec<u8>, xz: Vec<u8>, crc32: u32) -> Payload {
        let sha256 = digest(&gzip);
        Payload { arch: arch.into(), sha256, crc32, gzip: gzip.into(), xz: xz.into(), ..Payload::default() }
    }

    fn packed(payloads: &[Payload]) -> Vec<u8> {
        let mut bytes = Vec::new();
        pack(payloads, &mut bytes).unwrap();
        bytes
    }

    fn bare_tar(bundle: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(bundle).read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn size_and_the_number_of_files_are_limited() {
        let large = packed(&[sample("a", vec![0; 2 << 20], Vec::new(), 0)]);
        assert_eq!(unpack(&*large, 1 << 20).unwrap_err().message, "it holds more than 1 MiB or 100 files");
        let many: Vec<_> = (0..MAX_MEMBERS).map(|arch| sample(&arch.to_string(), vec![0], Vec::new(), 0)).collect();
        assert!(unpack(&*packed(&many), MAX_BYTES).unwrap_err().message.contains("100 files"));
        assert_eq!(unpack(&*packed(&many[1..]), MAX_BYTES).unwrap(), many[1..]);
    }

    proptest! {
        #![proptest_config(testing::seeded(64))]

        #[test]
        fn payloads_survive_a_round_trip(gzip in prop::collection::vec(any::<u8>(), 1..2000), xz: Vec<u8>, crc32: u32) {
            let payloads = [sample("aarch64", gzip, xz, crc32), sample("x86_64", vec![1], Vec::new(), 0)];
            for bytes in [packed(&payloads), bare_tar(&packed(&payloads))] {
                prop_assert_eq!(&unpack(&*bytes, MAX_BYTES).unwrap(), &payloads);
            }
        }

        #[test]
        fn damage_is_refused_or_changes_nothing(at: prop::sample::Index, flip in 1..=u8::MAX, is_cut: bool) {
            let payloads = [sample("aarch64", vec![7; 700], vec![8; 600], 9)];
            let mut bytes = packed(&payloads);
            let at = at.index(bytes.len());
            if is_cut { bytes.truncate(at) } else { bytes[at] ^= flip }
            prop_assert!(unpack(&*bytes, MAX_BYTES).map_or(true, |read| read == payloads));
        }
    }
}
