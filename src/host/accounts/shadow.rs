//! Password hashes and their ageing. The file is edited directly, so that no hash is ever a program's argument.

use std::time::SystemTime;

use super::backend::check_field;
use super::table::{Lock, Table};
use crate::base::{Error, Result, text};
use crate::host::{Host, Observer};

const COLUMNS: usize = 9;

/// The numbers after the hash, in the file's order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Age {
    LastChange,
    Min,
    Max,
    Warn,
    Inactive,
    Expire,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shadow {
    pub name: String,
    pub hash: String,
    /// By [`Age`]; -1 where the file has none.
    pub ages: [i64; 6],
}

fn parse(line: &str) -> Option<Shadow> {
    let mut fields = line.split(':');
    let (name, hash) = (fields.next()?.into(), fields.next()?.into());
    Some(Shadow { name, hash, ages: [(); 6].map(|()| fields.next().and_then(|days| days.parse().ok()).unwrap_or(-1)) })
}

/// In days since 1970.
pub(super) fn today() -> String {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 86400).to_string()
}

impl Observer {
    pub fn shadows(&self) -> Result<Vec<Shadow>> {
        Ok(super::entries(self.read("/etc/shadow".as_ref())?.map(text::lossy), parse))
    }

    pub fn shadow(&self, name: &str) -> Result<Option<Shadow>> {
        Ok(self.shadows()?.into_iter().find(|entry| entry.name == name))
    }
}

impl Host {
    pub fn set_password_hash(&self, name: &str, hash: &str) -> Result<()> {
        check_field("password hash", hash)?;
        self.set_shadow(name, &[(1, hash), (2, &today())])
    }

    pub fn clear_password(&self, name: &str) -> Result<()> {
        self.set_shadow(name, &[(1, "")])
    }

    pub fn lock_password(&self, name: &str, locked: bool) -> Result<()> {
        let hash = self.shadow(name)?.map_or_else(|| "!".into(), |entry| entry.hash);
        match (locked, hash.trim_start_matches('!')) {
            _ if hash.starts_with('!') == locked => Ok(()),
            (true, _) => self.set_shadow(name, &[(1, &format!("!{hash}"))]),
            (false, "") => Err(Error::execution(format!("unlocking {name} would let anyone in without a password"))
                .hint("give a password")),
            (false, unlocked) => self.set_shadow(name, &[(1, unlocked)]),
        }
    }

    /// A negative number of days clears the field.
    pub fn set_password_age(&self, name: &str, age: Age, days: i64) -> Result<()> {
        self.set_shadow(name, &[(2 + age as usize, &if days < 0 { String::new() } else { days.to_string() })])
    }

    fn set_shadow(&self, name: &str, fields: &[(usize, &str)]) -> Result<()> {
        let user = self.user(name).ok_or_else(|| Error::execution(format!("User '{name}' does not exist")))?;
        if user.password != "x" {
            self.require_local_user(name)?;
            return Err(Error::execution(format!("the password of {name} is not kept in /etc/shadow"))
                .hint("for a local user, run pwconv"));
        }
        let mut change = |table: &mut Table| {
            if table.row(&user.name).is_none() {
                table.insert(&[&user.name, "!"]);
            }
            if let Some(row) = table.row(&user.name) {
                row.widen(COLUMNS);
                fields.iter().for_each(|(column, text)| row.set(*column, text));
            }
        };
        self.noting_accounts(|| Lock::take(self)?.edit("shadow", &mut change))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_number_is_minus_one() {
        assert_eq!(parse("ops:!:19000:0:99999:7:::").unwrap().ages, [19000, 0, 99999, 7, -1, -1]);
        assert_eq!(parse("ops:*").unwrap().ages, [-1; 6]);
        assert_eq!(parse("ops"), None);
    }
}
