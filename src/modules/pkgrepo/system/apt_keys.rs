//! The keys that apt trusts: those that `apt-key` manages, and keyrings that a source names with `signed-by`.

use std::path::{Path, PathBuf};

use base64::Engine;

use crate::base::{Error, Map, Result, Value, map};
use crate::host::files::ScratchFolder;
use crate::host::{Follow, Host, Observer, Ownership, Tool};

pub const KEYRINGS: &str = "/etc/apt/keyrings";

pub enum Store {
    AptKey,
    /// One keyring, or when keys are listed or removed, a folder of them.
    Path(PathBuf),
}

/// The packets of public keys, from armoured text or as they are.
fn dearmor(key: &[u8]) -> Result<Vec<u8>> {
    let is_key = |packets: &[u8]| matches!(packets.first(), Some(0x98..=0x9a | 0xc6));
    if is_key(key) {
        return Ok(key.into());
    }
    let (text, mut packets) = (String::from_utf8_lossy(key), Vec::new());
    let refusal = || Error::execution("it is not an OpenPGP public key");
    for block in text.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1) {
        let lines = block.split_once("-----END").ok_or_else(refusal)?.0.lines().map(str::trim);
        let is_checksum = |line: &str| line.len() == 5 && line.starts_with('=');
        let body: String = lines.filter(|line| !line.contains(':') && !is_checksum(line)).collect();
        packets.extend(base64::engine::general_purpose::STANDARD.decode(body).map_err(|_| refusal())?);
    }
    if is_key(&packets) { Ok(packets) } else { Err(refusal()) }
}

fn armor(packets: &[u8]) -> Vec<u8> {
    let lines = packets.chunks(48).map(|chunk| base64::engine::general_purpose::STANDARD.encode(chunk) + "\n");
    // The checksum is optional, but some versions of gpg cannot find the end without it.
    let sum = packets.iter().fold(0xb7_04ce_u32, |sum, byte| {
        (0..8).fold(sum ^ (u32::from(*byte) << 16), |sum, _| {
            (sum << 1) ^ if sum & 0x80_0000 == 0 { 0 } else { 0x186_4cfb }
        })
    });
    let (body, sum) =
        (lines.collect::<String>(), base64::engine::general_purpose::STANDARD.encode(&sum.to_be_bytes()[1..]));
    format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{body}={sum}\n-----END PGP PUBLIC KEY BLOCK-----\n").into()
}

/// A key's id in capitals. YAML reads one that starts with `0x` as a number.
pub fn key_id(given: &Value) -> Result<String> {
    let id = match given.as_int::<u64>() {
        Some(number) if number > u32::MAX.into() => format!("{number:016X}"),
        Some(number) => format!("{number:08X}"),
        None => given.to_string().replace(' ', "").trim_start_matches("0x").to_uppercase(),
    };
    if id.len() >= 8 && id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Ok(id);
    }
    Err(Error::execution(format!("{} is not a key id", given.repr())).hint("give 8, 16 or 40 hex digits"))
}

/// Reads gpg's `--with-colons` listing into Salt's description of each key, by id.
fn parse_listing(listing: &str) -> Map {
    let mut keys = Vec::<Map>::new();
    for line in listing.lines() {
        let fields: Vec<_> = line.split(':').map(str::trim).collect();
        let text = |index: usize| Value::from(fields.get(index).copied().filter(|field| !field.is_empty()));
        let field = |index| text(index).as_str().and_then(|it| it.parse().ok()).map_or_else(|| text(index), Value::Int);
        let described = || {
            map! {
                "algorithm" => field(3), "bits" => field(2), "capability" => field(11), "date_creation" => field(5),
                "date_expiration" => field(6), "keyid" => text(4), "validity" => field(1),
            }
        };
        match (fields[0], keys.last_mut()) {
            ("pub", _) => keys.push(described()),
            ("sub", Some(key)) => drop(key.insert("subkey".into(), described().into())),
            ("uid", Some(key)) => key.extend(map! { "uid" => text(9), "uid_hash" => text(7) }),
            ("fpr", Some(key)) => match key.get_mut("subkey") {
                Some(Value::Map(subkey)) => subkey.extend(map! { "fingerprint" => text(9) }),
                _ => key.extend(map! { "fingerprint" => text(9) }),
            },
            _ => {}
        }
    }
    keys.into_iter().map(|key| (key.get("keyid").cloned().unwrap_or_default(), key.into())).collect()
}

pub fn holds(keys: &Map, id: &str) -> bool {
    let is_it = |key: &Value| key.get("fingerprint").is_some_and(|whole| whole.to_string().ends_with(id));
    keys.values().any(|key| is_it(key) || key.get("subkey").is_some_and(is_it))
}

/// A home for gpg that lasts for a few calls, so that root's own keys stay out of it.
struct Gpg(ScratchFolder);

impl Gpg {
    fn new() -> Result<Self> {
        ScratchFolder::new(false).map(Self)
    }

    fn tool(&self) -> Tool {
        Tool::new("gpg").args(["--batch", "--no-permission-warning"]).option("--homedir", Some(self.0.path()))
    }
}

impl Observer {
    pub fn has_apt_key(&self) -> bool {
        self.which("apt-key").is_some()
    }

    pub fn apt_keys(&self, store: &Store) -> Result<Map> {
        let listing = ["--with-fingerprint", "--with-fingerprint", "--with-colons", "--fixed-list-mode"];
        let tool = match store {
            Store::AptKey => Tool::new("apt-key").args(["adv", "--batch", "--list-public-keys"]).args(listing),
            Store::Path(path) => {
                let (gpg, mut all) = (Gpg::new()?, Map::new());
                for file in self.keyrings(path)? {
                    let tool = gpg.tool().args(listing).args(["--show-keys", "--"]).operands([file]);
                    all.extend(parse_listing(&self.consult(tool)?.stdout));
                }
                return Ok(all);
            }
        };
        Ok(parse_listing(&self.consult(tool)?.checked()?))
    }

    pub fn keyring_has(&self, path: &Path, key: &[u8]) -> Result<bool> {
        let stored = self.read(path)?.and_then(|content| dearmor(&content).ok()).unwrap_or_default();
        Ok(memchr::memmem::find(&stored, &dearmor(key)?).is_some())
    }

    fn keyrings(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let paths = if self.is_dir(path) {
            self.children(path)?.into_iter().map(|it| it.0).collect()
        } else {
            vec![path.to_owned()]
        };
        Ok(paths.into_iter().filter(|path| self.is_file(path)).collect())
    }
}

impl Host {
    /// A keyring is replaced, unless it is to `keep` its other keys.
    pub fn add_apt_key(&self, store: &Store, key: &[u8], keep: bool) -> Result<()> {
        let packets = dearmor(key)?;
        let Store::Path(path) = store else {
            return self.perform(Tool::new("apt-key").args(["add", "-"]).stdin(packets))?.checked().map(drop);
        };
        let kept = self.read(path)?.filter(|old| keep && !old.is_empty());
        let kept = kept.map(|old| dearmor(&old).map_err(|error| error.at(path.display()))).transpose()?;
        // apt tells the two forms apart by the name alone.
        let content = match (path.extension().is_some_and(|extension| extension == "asc"), kept) {
            (true, None) if key != packets => key.into(),
            (true, kept) => armor(&[kept.unwrap_or_default(), packets].concat()),
            (false, kept) => [kept.unwrap_or_default(), packets].concat(),
        };
        let mode = |mode| Ownership { mode: Some(mode), ..Ownership::default() };
        self.make_folders(path.parent().unwrap_or(path), Follow::Trusted, mode(0o755))?;
        self.write_file(path, Follow::Trusted, mode(0o644), &content)
    }

    /// Fetches a key unless the store has it.
    pub fn receive_apt_key(&self, store: &Store, server: &str, id: &str, proxy: Option<&str>) -> Result<()> {
        self.refuse_if_read_only()?;
        if holds(&self.apt_keys(store)?, id) {
            return Ok(());
        }
        let gpg = Gpg::new()?;
        let settings = gpg.0.path().join("dirmngr.conf");
        self.write_file(&settings, Follow::Any, Ownership::default(), b"honor-http-proxy\n")?;
        let mut receive = gpg.tool().option("--keyserver", Some(server)).args(["--recv-keys", id]);
        if let Some(proxy) = proxy {
            receive = receive.env("http_proxy", proxy);
        }
        let received = self.consult(receive);
        let _ = self.perform(Tool::new("gpgconf").option("--homedir", Some(gpg.0.path())).args(["--kill", "all"]));
        received?.checked().map_err(|error| error.at("Error: key retrieval failed"))?;
        let key = self.consult(gpg.tool().args(["--armor", "--export", id]))?.checked()?;
        self.add_apt_key(store, key.as_bytes(), true).map_err(|error| error.at(format!("key {id} from {server}")))
    }

    /// From a folder, it removes the keyring that holds the key. `false` if there is no such key.
    pub fn remove_apt_key(&self, store: &Store, id: &str) -> Result<bool> {
        let Store::Path(folder) = store else {
            self.perform(Tool::new("apt-key").args(["del", id]))?.checked()?;
            let is_left = holds(&self.apt_keys(store)?, id);
            return if is_left { Err(Error::execution(format!("apt-key left the key {id}"))) } else { Ok(true) };
        };
        for file in self.keyrings(folder)? {
            if holds(&self.apt_keys(&Store::Path(file.clone()))?, id) {
                return self.remove(&file);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn an_id_is_hex_digits() {
        assert_eq!(key_id(&0x0a16_e728_1be7_a449_u64.into()).unwrap(), "0A16E7281BE7A449");
        assert_eq!(key_id(&"0xdead beef".into()).unwrap(), "DEADBEEF");
        assert!(["", "abc", "--help-me"].iter().all(|id| key_id(&(*id).into()).is_err()));
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn armour_comes_off_again(tail in any::<Vec<u8>>()) {
            let packets = [vec![0x99], tail].concat();
            let text = String::from_utf8(armor(&packets)).unwrap().replace("\n\n", "\nVersion: 1\n\n").replace('\n', "\r\n");
            prop_assert_eq!(dearmor(text.repeat(2).as_bytes()).unwrap(), packets.repeat(2));
        }

        #[test]
        fn other_text_is_no_key(text in any_text()) {
            let page = format!("<{text}");
            prop_assert!(dearmor(page.as_bytes()).is_err() && parse_listing(&page).is_empty());
        }
    }
}
