//! Fingerprints, as a minion checks them against `master_finger`.

use sha2::Digest;

use crate::base::{Error, Result};

/// Salt's `hash_type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HashType {
    Md5,
    Sha1,
    Sha224,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

impl HashType {
    fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha224 => "sha224",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    pub fn from_name(name: &str) -> Result<Self> {
        let all = [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];
        by_name(name, &all, Self::name)
    }

    /// Hashes the lines between the markers, each with its newline.
    pub fn fingerprint(self, pem: &str) -> String {
        let lines: Vec<_> = pem.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let between = lines.get(1..lines.len().saturating_sub(1)).unwrap_or_default();
        let body: String = between.iter().flat_map(|line| [line, "\n"]).collect();
        self.digest(body.as_bytes()).iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
    }

    pub fn digest(self, data: &[u8]) -> Vec<u8> {
        match self {
            Self::Md5 => md5::compute(data).to_vec(),
            Self::Sha1 => sha1::Sha1::digest(data).to_vec(),
            Self::Sha224 => sha2::Sha224::digest(data).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(data).to_vec(),
            Self::Sha384 => sha2::Sha384::digest(data).to_vec(),
            Self::Sha512 => sha2::Sha512::digest(data).to_vec(),
        }
    }
}

pub fn by_name<T: Copy>(wanted: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
    all.iter().copied().find(|one| name(*one).eq_ignore_ascii_case(wanted.trim())).ok_or_else(|| {
        let (shown, names): (String, Vec<_>) =
            (wanted.chars().take(40).collect(), all.iter().map(|one| name(*one)).collect());
        Error::unsupported(format!("unknown algorithm {shown:?}")).hint(format!("use one of {}", names.join(", ")))
    })
}
