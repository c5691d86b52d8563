//! Keys as `gpg --with-colons` lists them.

use crate::base::{Error, Map, Result, Value, map};

pub struct Trust {
    pub name: &'static str,
    pub number: u8,
    pub title: &'static str,
    /// Those by which a listing shows it.
    letters: &'static str,
}

const TRUST: [Trust; 6] = [
    Trust { name: "expired", number: 1, title: "Expired", letters: "e" },
    Trust { name: "unknown", number: 2, title: "Unknown", letters: "-qo" },
    Trust { name: "not_trusted", number: 3, title: "Not Trusted", letters: "n" },
    Trust { name: "marginally", number: 4, title: "Marginally Trusted", letters: "m" },
    Trust { name: "fully", number: 5, title: "Fully Trusted", letters: "f" },
    Trust { name: "ultimately", number: 6, title: "Ultimately Trusted", letters: "u" },
];

impl Trust {
    pub fn named(name: &str) -> Result<&'static Self> {
        let unknown =
            || Error::execution(format!("Invalid trust level {name}")).hint(TRUST.map(|it| it.name).join(", "));
        TRUST.iter().find(|level| level.name == name).ok_or_else(unknown)
    }
}

fn title(letter: &str) -> &'static str {
    TRUST
        .iter()
        .find(|level| level.letters.contains(letter))
        .map_or(if letter == "r" { "Revoked" } else { "Unknown" }, |it| it.title)
}

#[derive(Default)]
pub struct Key {
    /// Those of its `pub` or `sub` line.
    fields: Vec<String>,
    pub fingerprint: String,
    users: Vec<String>,
    pub subkeys: Vec<Key>,
}

/// Undoes the `\x3a` with which a listing hides colons.
fn unescaped(text: &str) -> String {
    percent_encoding::percent_decode_str(&text.replace('%', "%25").replace("\\x", "%")).decode_utf8_lossy().into()
}

pub fn parse(listing: &[u8]) -> Vec<Key> {
    let mut keys = Vec::<Key>::new();
    for line in String::from_utf8_lossy(listing).lines() {
        let fields: Vec<String> = line.split(':').map(Into::into).collect();
        match (&*fields[0], keys.last_mut(), fields.get(9).cloned().unwrap_or_default()) {
            ("pub" | "sec", ..) => keys.push(Key { fields, ..Key::default() }),
            ("sub" | "ssb", Some(key), _) => key.subkeys.push(Key { fields, ..Key::default() }),
            ("uid", Some(key), user) => key.users.push(unescaped(&user)),
            ("fpr", Some(key), digits) => {
                *key.subkeys.last_mut().map_or(&mut key.fingerprint, |it| &mut it.fingerprint) = digits
            }
            _ => {}
        }
    }
    keys
}

impl Key {
    fn field(&self, index: usize) -> Option<&str> {
        self.fields.get(index).map(|it| &**it).filter(|it| !it.is_empty())
    }

    pub fn id(&self) -> &str {
        self.field(4).unwrap_or_default()
    }

    /// By its fingerprint, or its long or short id.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.replace(' ', "").trim_start_matches("0x").to_uppercase();
        name == self.fingerprint || (matches!(name.len(), 8 | 16) && self.id().ends_with(&name))
    }

    /// `None` unless it has expired.
    pub fn days_expired(&self) -> Option<i64> {
        let seconds = jiff::Timestamp::now().as_second().checked_sub(self.field(6)?.parse().ok()?)?;
        (seconds >= 0).then_some(seconds / 86_400)
    }

    pub fn date(&self, index: usize) -> Option<String> {
        let time = jiff::Timestamp::from_second(self.field(index)?.parse().ok()?).ok()?;
        Some(jiff::tz::TimeZone::system().to_datetime(time).date().to_string())
    }

    pub fn has_trust(&self, level: &Trust) -> bool {
        level.letters.contains(self.field(8).unwrap_or("-"))
    }

    pub fn describe(&self) -> Map {
        let mut about = map! {
            "keyid" => self.id(),
            "uids" => self.users.clone(),
            "fingerprint" => &self.fingerprint,
            "expires" => self.date(6),
            "expired" => self.field(6).map(|_| self.days_expired().is_some()),
            "created" => self.date(5),
            "keyLength" => self.field(2),
            "ownerTrust" => self.field(8).map(title),
            "trust" => self.field(1).map(title),
            "subkeys" => self.subkeys.iter().map(Self::describe).collect::<Value>(),
        };
        about.retain(|_, value| value.is_truthy() || value.as_bool().is_some());
        about
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_users_name_comes_back(name in "[a:%3\\\\xé]{0,8}", noise in "((uid|fpr|sub|:|\n))*") {
            let escaped = name.replace('\\', "\\x5c").replace(':', "\\x3a");
            let listing = format!("{noise}\npub:u:255:22:0123456789ABCDEF:1:::u:\nfpr:::::::::AB:\nuid:::::::::{escaped}:\nsub:\nfpr:::::::::CD:");
            let [key] = &parse(listing.as_bytes())[..] else { panic!() };
            prop_assert!(key.users == [name] && key.is_called("0x89abcdef") && key.is_called("AB") && key.subkeys[0].fingerprint == "CD");
        }
    }
}
