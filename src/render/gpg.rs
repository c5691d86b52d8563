//! The gpg renderer: replaces each PGP message in a value with its plain text.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use memchr::memmem::find;

use crate::base::secrets::Secrets;
use crate::base::{Error, Map, Result, Value, text};
use crate::host::Observer;

pub const KEY_FOLDER: &str = "gpgkeys";
pub const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
pub const END: &str = "-----END PGP MESSAGE-----";
const TIMEOUT: Duration = Duration::from_secs(120);

/// The pillars of many hosts have the same messages, so one run asks gpg once for each.
const REMEMBER_FOR: Duration = Duration::from_secs(60);
type Recent = BTreeMap<(PathBuf, String), (Instant, Vec<u8>)>;
static RECENT: Mutex<Recent> = Mutex::new(BTreeMap::new());

/// Uses the keys in `gpg_keydir`. A message that cannot be decrypted is an error, which names the keys above it.
/// Each plain text is added to `secrets`.
pub fn decrypt(mut value: Value, settings: &Map, secrets: &Secrets) -> Result<Value> {
    decrypt_within(&mut value, &key_folder(settings), secrets).map(|()| value)
}

/// Salt's place, in the configuration folder, counts if it exists. New keys belong in the user's data folder, since
/// the configuration is often kept in git.
pub fn key_folder(settings: &Map) -> PathBuf {
    let setting = |name| settings.get(name).and_then(Value::as_str).filter(|path| !path.is_empty()).map(Path::new);
    let config_dir = setting("config_dir").or_else(|| setting("conf_file")?.parent()).unwrap_or(Path::new("/etc/salt"));
    let salts = config_dir.join(KEY_FOLDER);
    let own = || {
        let named = Observer.variable("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let home = || {
            Observer
                .variable("HOME")
                .map(PathBuf::from)
                .or_else(|| Some(Observer.user_by_id(Observer.own_ids().0)?.home))
        };
        Some(named.or_else(|| Some(home()?.join(".local/share")))?.join("natron").join(KEY_FOLDER))
    };
    setting("gpg_keydir").map(PathBuf::from).or_else(|| own().filter(|_| !Observer.exists(&salts))).unwrap_or(salts)
}

fn decrypt_within(value: &mut Value, keys: &Path, secrets: &Secrets) -> Result<()> {
    let mut rest = match value {
        Value::List(items) => return items.iter_mut().try_for_each(|item| decrypt_within(item, keys, secrets)),
        Value::Map(map) => {
            return map
                .iter_mut()
                .try_for_each(|(key, item)| decrypt_within(item, keys, secrets).map_err(|error| error.at(key)));
        }
        Value::Str(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => return Ok(()),
    };
    if find(rest, BEGIN.as_bytes()).is_none() {
        return Ok(());
    }
    let mut plain = Vec::new();
    while let Some(start) = find(rest, BEGIN.as_bytes()) {
        let length =
            find(&rest[start..], END.as_bytes()).ok_or_else(|| failure("its END line is missing"))? + END.len();
        plain.extend(&rest[..start]);
        plain.extend(recall_or_decrypt(&rest[start..start + length], keys).inspect(|secret| secrets.add(secret))?);
        rest = &rest[start + length..];
    }
    plain.extend(rest);
    while plain.pop_if(|byte| *byte == b'\n').is_some() {}
    *value = String::from_utf8(plain).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str);
    Ok(())
}

fn recall_or_decrypt(message: &[u8], keys: &Path) -> Result<Vec<u8>> {
    // On a command line, people write its line breaks as `\n`.
    let question = (keys.to_owned(), String::from_utf8_lossy(message).replace(r"\n", "\n"));
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, plain)) = recent.get(&question).filter(|(when, _)| when.elapsed() < REMEMBER_FOR) {
        return Ok(plain.clone());
    }
    recent.retain(|_, (when, _)| when.elapsed() < REMEMBER_FOR);
    let plain = decrypt_message(&question.1, keys)?;
    recent.insert(question, (Instant::now(), plain.clone()));
    Ok(plain)
}

pub fn decrypt_message(message: &str, keys: &Path) -> Result<Vec<u8>> {
    if !Observer.is_dir(keys) {
        return Err(failure(&format!("there is no folder {}", keys.display())).hint("set gpg_keydir"));
    }
    let no_gpg = || failure("there is no gpg program").hint("install GnuPG");
    let output = Observer.ask_gpg(keys, message, TIMEOUT).ok_or_else(no_gpg)??;
    let report = text::lossy(output.stderr);
    let says = |status| report.lines().any(|line| line.strip_prefix("[GNUPG:] ") == Some(status));
    // gpg also fails for a good message that is signed by a key it lacks. A damaged one may give some output.
    match output.status {
        Some(status) if status == 0 || (says("DECRYPTION_OKAY") && !says("DECRYPTION_FAILED")) => Ok(output.stdout),
        None => Err(failure(&format!("gpg did not answer in {} seconds", TIMEOUT.as_secs()))),
        Some(_) => {
            let reason = report.lines().rev().find_map(|line| line.strip_prefix("gpg: ")).unwrap_or("gpg failed");
            let cure =
                format!("it needs its line breaks (write it after a `|`), and its secret key in {}", keys.display());
            Err(failure(reason).hint(cure))
        }
    }
}

fn failure(reason: &str) -> Error {
    Error::execution(format!("cannot decrypt the PGP message: {reason}"))
}
