//! The part of `user.present` that is kept in /etc/shadow.

use crate::base::{Map, Result, Value};
use crate::engine::args;
use crate::host::accounts::{Age, Shadow, crypt};
use crate::host::{Host, Observer};
use crate::modules::common::{Given, Toggle};
use crate::modules::shadow::functions::Days;

pub const REDACTED: &str = "XXX-REDACTED-XXX";

args! {
    pub struct Password {
        /// The hash of the password.
        password: Given<String> = None,
        /// `password` is clear text, to be hashed.
        hash_password: bool = false,
        /// Set `password` even if the user has chosen another.
        enforce_password: bool = true,
        /// Let the user log in without a password.
        empty_password: bool = false,
        /// Whether the password is locked; left as it is unless given.
        password_lock: Toggle = None,
        /// The day of the password's last change: days since 1970, or YYYY-MM-DD.
        date: Given<Days> = None,
        /// The days before the password may be changed again.
        mindays: Given<Days> = None,
        /// The days that it lasts.
        maxdays: Given<Days> = None,
        /// The days that it still works after that.
        inactdays: Given<Days> = None,
        /// The days of warning before it runs out.
        warndays: Given<Days> = None,
        /// The day on which the account ends; -1 for never.
        expire: Given<Days> = None,
    }
}

impl Password {
    fn ages(&self) -> impl Iterator<Item = (&'static str, Age, i64)> {
        let all = [
            ("date", Age::LastChange, self.date.0),
            ("mindays", Age::Min, self.mindays.0),
            ("maxdays", Age::Max, self.maxdays.0),
            ("inactdays", Age::Inactive, self.inactdays.0),
            ("warndays", Age::Warn, self.warndays.0),
            ("expire", Age::Expire, self.expire.0.filter(|day| day.0 != 0)),
        ];
        all.into_iter().filter_map(|(name, age, days)| Some((name, age, days?.0)))
    }

    /// Only root can read the file, so it is left alone unless something in it is asked for.
    pub fn current(&self, host: &Observer, name: &str) -> Result<Option<Shadow>> {
        let asks = self.password.0.is_some() || self.empty_password || self.password_lock.0.is_some();
        if asks || self.ages().next().is_some() { host.shadow(name) } else { Ok(None) }
    }

    /// The hash to write, if the one that is there will not do.
    fn new_hash(&self, now: &str) -> Result<Option<String>> {
        let was_never_set = matches!(now, "!" | "!!");
        let is_wanted = !self.empty_password && (self.enforce_password || was_never_set);
        let Some(given) = self.password.0.as_ref().filter(|_| is_wanted) else { return Ok(None) };
        let hash = if self.hash_password { crypt::hash_like(given, now)? } else { given.clone() };
        Ok((self.unlocked(&hash) != self.unlocked(now)).then_some(hash))
    }

    /// Where `password_lock` is given, the lock is a matter of its own.
    fn unlocked<'a>(&self, hash: &'a str) -> &'a str {
        if self.password_lock.0.is_some() { hash.trim_start_matches('!') } else { hash }
    }

    /// What differs, by Salt's names. It holds no secret.
    pub fn gaps(&self, now: Option<&Shadow>) -> Result<Map> {
        let (hash, mut gaps) = (now.map_or("!", |now| &now.hash), Map::new());
        let mut note = |key: &str, value: Option<Value>| gaps.extend(value.map(|value| (key.into(), value)));
        note("passwd", self.new_hash(hash)?.map(|_| REDACTED.into()));
        note("empty_password", (self.empty_password && !self.unlocked(hash).is_empty()).then_some(true.into()));
        for (name, age, days) in self.ages() {
            note(name, (now.map_or(-1, |now| now.ages[age as usize]) != days).then_some(days.into()));
        }
        note("password_lock", self.password_lock.0.filter(|locked| *locked != hash.starts_with('!')).map(Value::from));
        Ok(gaps)
    }

    pub fn apply(&self, host: &Host, name: &str) -> Result<()> {
        let hash = self.current(host, name)?.map_or_else(|| "!".into(), |now| now.hash);
        let stays_locked = self.password_lock.0 == Some(true);
        if let Some(new) = self.new_hash(&hash)? {
            let lock = if stays_locked && !new.starts_with('!') { "!" } else { "" };
            host.set_password_hash(name, &format!("{lock}{new}"))?;
        } else if self.empty_password && stays_locked && !self.unlocked(&hash).is_empty() {
            host.set_password_hash(name, "!")?;
        } else if self.empty_password && !stays_locked && !hash.is_empty() {
            host.clear_password(name)?;
        }
        self.password_lock.0.map_or(Ok(()), |locked| host.lock_password(name, locked))?;
        // After the password, whose change sets the date.
        self.ages().try_for_each(|(_, age, days)| host.set_password_age(name, age, days))
    }

    /// What Salt adds to the changes of a new user.
    pub fn changes_of_new_user(&self) -> Map {
        let password = if self.empty_password { Some("") } else { self.password.0.as_ref().map(|_| REDACTED) };
        let ages = self.ages().filter(|(_, age, days)| *days != 0 || *age == Age::LastChange);
        let password = password.map(|text| ("password".into(), text.into()));
        password.into_iter().chain(ages.map(|(name, _, days)| (name.into(), days.into()))).collect()
    }
}
