//! The `user`, `group` and `mode` arguments.

use crate::base::{Map, Value};
use crate::engine::FromArgument;
use crate::host::{Observer, Ownership};

/// Stands for an account that does not exist, so it differs from every owner.
const UNKNOWN: u32 = u32::MAX;

/// Permission bits, from their octal digits: `644`, `'0644'` and `0o644` are the same.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub bits: Option<u32>,
    /// `keep`: take the source's.
    pub is_kept: bool,
}

impl FromArgument for Mode {
    const KIND: &'static str = "mode";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        let text = value.to_string();
        let digits = text.trim().trim_matches(['"', '\'']).trim_start_matches("0o");
        if matches!(value, Value::Null | Value::Bool(false)) || digits.is_empty() || digits.eq_ignore_ascii_case("keep")
        {
            return Ok(Self { bits: None, is_kept: digits.eq_ignore_ascii_case("keep") });
        }
        let bits = u32::from_str_radix(digits, 8).ok().filter(|bits| *bits <= 0o7777);
        let refusal = || format!("must be up to four octal digits, such as '0644', not {}", value.repr());
        Ok(Self { bits: Some(bits.ok_or_else(refusal)?), is_kept: false })
    }
}

pub fn mode_text(bits: u32) -> String {
    format!("{:04o}", bits & 0o7777)
}

/// The mode of the folders above a file: whoever has any right to the file may enter them.
pub fn folder_mode(file_mode: u32) -> u32 {
    [0o700, 0o070, 0o007].iter().filter(|class| file_mode & **class != 0).map(|class| (file_mode | 0o111) & class).sum()
}

pub fn uid_of(host: &Observer, user: &Value) -> Option<u32> {
    user.as_int().or_else(|| Some(host.user(user.as_str()?)?.uid))
}

pub fn gid_of(host: &Observer, group: &Value) -> Option<u32> {
    group.as_int().or_else(|| Some(host.group(group.as_str()?)?.gid))
}

/// The name, or else the number.
pub fn user_name(host: &Observer, uid: u32) -> Value {
    host.user_by_id(uid).map_or(uid.into(), |user| user.name.into())
}

pub fn group_name(host: &Observer, gid: u32) -> Value {
    host.group_by_id(gid).map_or(gid.into(), |group| group.name.into())
}

/// A user and group as they were given, with their ids and a mode.
#[derive(Clone, Default)]
pub struct Owner {
    pub user: Value,
    pub group: Value,
    pub ids: Ownership,
}

impl Owner {
    pub fn new(host: &Observer, user: &Value, group: &Value, mode: Option<u32>) -> Self {
        let id = |given: &Value, find: fn(&Observer, &Value) -> Option<u32>| {
            (given.is_truthy() || *given == Value::Int(0)).then(|| find(host, given).unwrap_or(UNKNOWN))
        };
        let ids = Ownership { uid: id(user, uid_of), gid: id(group, gid_of), mode };
        Self { user: user.clone(), group: group.clone(), ids }
    }

    /// With the running user in place of none, and that user's own group in place of none.
    pub fn or_usual(host: &Observer, user: &Value, group: &Value, mode: Option<u32>) -> Self {
        let user = if user.is_null() { user_name(host, host.own_ids().0) } else { user.clone() };
        let own_group = || {
            let account = user.as_str().map_or_else(|| host.user_by_id(user.as_int()?), |name| host.user(name));
            group_name(host, account.map_or(host.own_ids().1, |account| account.gid))
        };
        Self::new(host, &user, &if group.is_null() { own_group() } else { group.clone() }, mode)
    }

    #[must_use]
    pub fn with_mode(&self, mode: Option<u32>) -> Self {
        Self { ids: Ownership { mode, ..self.ids }, ..self.clone() }
    }

    /// Whether the user, and the group, do not exist.
    pub fn unknown(&self) -> [bool; 2] {
        [self.ids.uid, self.ids.gid].map(|id| id == Some(UNKNOWN))
    }

    /// A state's comment if one does not exist.
    pub fn lack(&self) -> Option<String> {
        let [user, group] = self.unknown();
        let user = user.then(|| format!("User {} is not available ", self.user));
        let group = group.then(|| format!("Group {} is not available", self.group));
        user.into_iter().chain(group).reduce(|both, group| both + &group)
    }

    /// The changes that something which is as `now` needs.
    pub fn changes(&self, now: Ownership) -> Map {
        let Ownership { uid, gid, mode } = self.ids.unlike(now);
        let user = uid.map(|_| ("user".into(), self.user.clone()));
        let group = gid.map(|_| ("group".into(), self.group.clone()));
        [user, group, mode.map(|mode| ("mode".into(), mode_text(mode).into()))].into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_octal_digits_however_written() {
        let read = |value: Value| Mode::from_argument(value, None).map(|mode| mode.bits);
        for same in [644.into(), "644".into(), "0644".into(), "0o644".into(), "'0644'".into(), " 000644 ".into()] {
            assert_eq!(read(same), Ok(Some(0o644)));
        }
        assert_eq!((read(0.into()), read("".into()), read(Value::Null)), (Ok(Some(0)), Ok(None), Ok(None)));
        for wrong in [688.into(), "u+x".into(), 17777.into(), true.into(), (-1).into()] {
            assert!(read(wrong).is_err());
        }
        assert_eq!([0o640, 0o4600, 0o444].map(folder_mode), [0o750, 0o700, 0o555]);
    }
}
