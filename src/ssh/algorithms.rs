//! Which algorithms are offered, and in what order.

use russh::keys::Algorithm;
use russh::{Preferred, compression};
use serde::{Deserialize, Serialize};

use super::config::{Options, refusal};
use crate::base::{Result, ssh_pattern};
use crate::ssh::portable;

struct Family {
    default: &'static str,
    /// Offered only when the configuration asks.
    legacy: &'static str,
}

/// In OpenSSH's order, so that no server gets a weaker exchange than it would from `ssh`.
const KEX: Family = Family {
    default: "mlkem768x25519-sha256,sntrup761x25519-sha512,sntrup761x25519-sha512@openssh.com,curve25519-sha256,\
        curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,ecdh-sha2-nistp521,\
        diffie-hellman-group-exchange-sha256,diffie-hellman-group16-sha512,diffie-hellman-group18-sha512,\
        diffie-hellman-group14-sha256",
    legacy: "diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1",
};
const CIPHERS: Family = Family {
    default: "aes256-gcm@openssh.com,aes128-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr,aes192-ctr,\
        aes128-ctr",
    legacy: "aes256-cbc,aes192-cbc,aes128-cbc",
};
const MACS: Family = Family {
    default: "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,hmac-sha2-512,\
        hmac-sha1-etm@openssh.com,hmac-sha1",
    legacy: "",
};
const SIGNATURES: Family = Family {
    default: "ssh-ed25519-cert-v01@openssh.com,ecdsa-sha2-nistp256-cert-v01@openssh.com,\
        ecdsa-sha2-nistp384-cert-v01@openssh.com,ecdsa-sha2-nistp521-cert-v01@openssh.com,\
        sk-ssh-ed25519-cert-v01@openssh.com,sk-ecdsa-sha2-nistp256-cert-v01@openssh.com,\
        rsa-sha2-512-cert-v01@openssh.com,rsa-sha2-256-cert-v01@openssh.com,ssh-ed25519,ecdsa-sha2-nistp256,\
        ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,sk-ssh-ed25519@openssh.com,sk-ecdsa-sha2-nistp256@openssh.com,\
        rsa-sha2-512,rsa-sha2-256",
    legacy: "ssh-rsa-cert-v01@openssh.com,ssh-rsa",
};
const KEX_EXTENSIONS: [&str; 2] = ["ext-info-c", "kex-strict-c-v00@openssh.com"];
const CERTIFICATE_SUFFIX: &str = "-cert-v01@openssh.com";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Algorithms {
    #[serde(with = "portable")]
    pub kex: Vec<&'static str>,
    #[serde(with = "portable")]
    pub ciphers: Vec<&'static str>,
    #[serde(with = "portable")]
    pub macs: Vec<&'static str>,
    #[serde(with = "portable")]
    pub host_keys: Vec<&'static str>,
    #[serde(with = "portable")]
    pub user_keys: Vec<&'static str>,
    #[serde(with = "portable")]
    pub authorities: Vec<&'static str>,
    pub compress: bool,
}

impl Algorithms {
    pub fn read(options: &Options) -> Result<Self> {
        Ok(Self {
            kex: KEX.choose(options, "KexAlgorithms")?,
            ciphers: CIPHERS.choose(options, "Ciphers")?,
            macs: MACS.choose(options, "MACs")?,
            host_keys: SIGNATURES.choose(options, "HostKeyAlgorithms")?,
            user_keys: SIGNATURES.choose(options, "PubkeyAcceptedAlgorithms")?,
            authorities: SIGNATURES.choose(options, "CASignatureAlgorithms")?,
            compress: options.flag("Compression", false)?,
        })
    }

    /// The types of the keys on record go first, or a host that has several would look changed.
    pub fn preferred(&self, recorded_types: &[&str], wants_certificate: bool) -> Preferred {
        let mut names = self.host_keys.clone();
        names.retain(|name| !name.starts_with("sk-"));
        names.sort_by_key(|name| !recorded_types.contains(if name.starts_with("rsa-") { &"ssh-rsa" } else { name }));
        let (certified, plain): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| name.ends_with(CERTIFICATE_SUFFIX));
        let certified = certified.iter().filter(|_| wants_certificate || plain.is_empty());
        Preferred {
            kex: self.kex.iter().chain(&KEX_EXTENSIONS).filter_map(|name| kex_name(name)).collect(),
            key: plain.iter().filter_map(|name| Algorithm::new(name).ok()).collect(),
            host_key_certificates: certified
                .filter_map(|name| Algorithm::new(name.strip_suffix(CERTIFICATE_SUFFIX)?).ok())
                .collect(),
            cipher: self.ciphers.iter().filter_map(|name| (*name).try_into().ok()).collect(),
            mac: self.macs.iter().filter_map(|name| (*name).try_into().ok()).collect(),
            compression: match self.compress {
                true => vec![compression::ZLIB_LEGACY, compression::NONE].into(),
                false => vec![compression::NONE, compression::ZLIB_LEGACY].into(),
            },
        }
    }
}

/// The name of an algorithm.
impl portable::Portable for &'static str {
    type Form = String;

    fn to_form(&self) -> String {
        (*self).into()
    }

    fn from_form(name: String) -> Option<Self> {
        let lists = [KEX, CIPHERS, MACS, SIGNATURES].into_iter().flat_map(|family| [family.default, family.legacy]);
        lists.flat_map(|list| list.split(',')).find(|known| *known == name)
    }
}

fn kex_name(name: &str) -> Option<russh::kex::Name> {
    let extensions = [russh::kex::EXTENSION_SUPPORT_AS_CLIENT, russh::kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];
    extensions.into_iter().find(|extension| extension.as_ref() == name).or_else(|| name.try_into().ok())
}

impl Family {
    /// A list replaces the default, or with `+`, `-` or `^` changes it. Names that we lack are passed over.
    fn choose(&self, options: &Options, keyword: &'static str) -> Result<Vec<&'static str>> {
        let default = || self.default.split(',');
        let Some(line) = options.get(keyword) else { return Ok(default().collect()) };
        let written = line.word()?;
        let list = written.trim_start_matches(['+', '-', '^']);
        let known = || default().chain(self.legacy.split_terminator(','));
        let named = list.split(',').flat_map(|wanted| known().filter(move |name| ssh_pattern::matches(wanted, name)));
        let chosen: indexmap::IndexSet<_> = match written.chars().next() {
            Some('+') => default().chain(named).collect(),
            Some('^') => named.chain(default()).collect(),
            Some('-') => default().filter(|name| !ssh_pattern::list_matches(list.split(','), name)).collect(),
            _ => named.collect(),
        };
        if chosen.is_empty() {
            return Err(refusal(line, &format!("{keyword} {written}")));
        }
        Ok(chosen.into_iter().collect())
    }
}
