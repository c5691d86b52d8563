//! The `$1$`, `$5$` and `$6$` password hashes of `crypt(3)`, which a static program cannot call.

use sha2::{Digest, Sha256, Sha512};

use crate::base::{Error, Result, text};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// The work grows with the square of the length; libxcrypt has the same limit.
const MAX_PASSWORD_BYTES: usize = 511;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Md5 = 1,
    Sha256 = 5,
    Sha512 = 6,
}

impl Method {
    fn digest(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Md5 => md5::compute(bytes).0.into(),
            Self::Sha256 => Sha256::digest(bytes).to_vec(),
            Self::Sha512 => Sha512::digest(bytes).to_vec(),
        }
    }

    /// The digest's bytes in the order in which they are written, highest first in each three.
    fn order(self) -> Vec<usize> {
        let turned = |count: usize, turn: fn(usize) -> usize| {
            (0..count).flat_map(move |i| (0..3).map(move |place| i + count * ((place + turn(i)) % 3)))
        };
        match self {
            Self::Md5 => vec![0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 4, 10, 5, 11],
            Self::Sha256 => turned(10, |i| 2 * i).chain([31, 30]).collect(),
            Self::Sha512 => turned(21, |i| i).chain([63]).collect(),
        }
    }
}

/// `setting` is the salt, perhaps after `rounds=N$`. Without it, the salt is random.
pub fn hash(method: Method, password: &str, setting: Option<&str>) -> Result<String> {
    if password.len() > MAX_PASSWORD_BYTES || password.contains('\0') {
        return Err(Error::execution(format!("a password has at most {MAX_PASSWORD_BYTES} bytes, and no NUL")));
    }
    let random = || -> Result<String> {
        let bytes = hex::decode(text::random_hex(16)?).unwrap_or_default();
        Ok(bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte & 63)])).collect())
    };
    let setting = setting.map_or_else(random, |setting| Ok(setting.into()))?;
    let counted =
        setting.strip_prefix("rounds=").and_then(|rest| rest.split_once('$')).filter(|_| method != Method::Md5);
    let (rounds, salt) = match counted.map(|(count, salt)| (count.parse::<u32>(), salt)) {
        None => (None, setting.as_str()),
        Some((Ok(count @ 1000..=999_999_999), salt)) => (Some(count), salt),
        Some(_) => return Err(Error::execution("the rounds of a salt are a number from 1000 to 999999999")),
    };
    let salt = salt.split('$').next().unwrap_or_default();
    if !salt.bytes().all(|byte| byte.is_ascii_graphic() && !b":;*!\\".contains(&byte)) {
        return Err(Error::execution("the salt holds a character that no hash can").hint("use letters and digits"));
    }
    let salt = &salt[..salt.len().min(if method == Method::Md5 { 8 } else { 16 })];
    let digest = stretch(method, password.as_bytes(), salt.as_bytes(), rounds);
    let mut hash = format!("${}${}{salt}$", method as u8, rounds.map(|n| format!("rounds={n}$")).unwrap_or_default());
    for group in method.order().chunks(3) {
        let bits = group.iter().fold(0, |bits, at| bits << 8 | usize::from(digest[*at]));
        hash.extend((0..=group.len()).map(|place| char::from(ALPHABET[bits >> (6 * place) & 63])));
    }
    Ok(hash)
}

/// A hash by the method and salt of `like`, so that the same password gives `like` again.
pub fn hash_like(password: &str, like: &str) -> Result<String> {
    let (id, rest) =
        like.trim_start_matches('!').strip_prefix('$').and_then(|it| it.split_once('$')).unwrap_or_default();
    let method = [Method::Md5, Method::Sha256, Method::Sha512].into_iter().find(|it| (*it as u8).to_string() == id);
    let same = method.and_then(|method| hash(method, password, Some(rest)).ok());
    same.map_or_else(|| hash(Method::Sha512, password, None), Ok)
}

fn repeated(bytes: &[u8], length: usize) -> Vec<u8> {
    bytes.iter().cycle().take(length).copied().collect()
}

fn stretch(method: Method, password: &[u8], salt: &[u8], rounds: Option<u32>) -> Vec<u8> {
    let is_md5 = method == Method::Md5;
    let alternate = method.digest(&[password, salt, password].concat());
    let magic: &[u8] = if is_md5 { b"$1$" } else { b"" };
    let mut first = [password, magic, salt, &repeated(&alternate, password.len())].concat();
    for bit in (0..usize::BITS - password.len().leading_zeros()).map(|place| password.len() >> place & 1 == 1) {
        first.extend_from_slice(match (is_md5, bit) {
            (true, true) => &[0],
            (true, false) => &password[..1],
            (false, true) => &alternate,
            (false, false) => password,
        });
    }
    let mut digest = method.digest(&first);
    let mixed = |bytes: &[u8], times| {
        if is_md5 { bytes.to_vec() } else { repeated(&method.digest(&bytes.repeat(times)), bytes.len()) }
    };
    let (password, salt) = (mixed(password, password.len()), mixed(salt, 16 + usize::from(digest[0])));
    for round in 0..rounds.unwrap_or(if is_md5 { 1000 } else { 5000 }) {
        let (head, tail) = if round % 2 == 1 { (&password, &digest) } else { (&digest, &password) };
        let salt: &[u8] = if round % 3 == 0 { &[] } else { &salt };
        let again: &[u8] = if round % 7 == 0 { &[] } else { &password };
        digest = method.digest(&[head, salt, again, tail].concat());
    }
    digest
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host case `accounts` has libxcrypt's answers.
    #[test]
    fn the_same_password_gives_the_same_hash() {
        for setting in [None, Some("rounds=1000$salt")] {
            let first = hash(Method::Sha512, "secret", setting).unwrap();
            assert_eq!(hash_like("secret", &format!("!{first}")).unwrap(), first);
            assert_ne!(hash_like("other", &first).unwrap(), first);
        }
        for foreign in ["", "!", "*", "$", "$y$j9T$salt$hash", "$6$rounds=1$x$y", "$6$\u{e9}$y"] {
            assert_eq!(hash_like("secret", foreign).unwrap().len(), 106, "{foreign}");
        }
    }
}
