//! `shadow.*`: password hashes and their ageing.

use super::user::Named;
use super::{one_liners, succeeded};
use crate::engine::{Cosmetic, Ctx, Entry, FromArgument, Function, Lacking, args};
use crate::host::accounts::crypt::{self, Method};
use crate::host::accounts::{Age, Shadow};
use crate::value::{Error, Map, Result, Sorting, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Info>(),
    Entry::of::<ListUsers>(),
    Entry::of::<DefaultHash>(),
    Entry::of::<GenPassword>(),
    Entry::of::<SetPassword>(),
    Entry::of::<DelPassword>(),
    Entry::of::<LockPassword>(),
    Entry::of::<UnlockPassword>(),
    Entry::of::<SetDate>(),
    Entry::of::<SetMindays>(),
    Entry::of::<SetMaxdays>(),
    Entry::of::<SetWarndays>(),
    Entry::of::<SetInactdays>(),
    Entry::of::<SetExpire>(),
];

/// A number of days, or a date as the days since 1970. -1 is none.
#[derive(Clone, Copy)]
pub struct Days(pub i64);

impl FromArgument for Days {
    const KIND: &'static str = "days";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let date = |text: &str| text.parse::<jiff::civil::Date>().ok()?.since(jiff::civil::date(1970, 1, 1)).ok();
        let since_1970 = value.as_str().and_then(date).map(|span| i64::from(span.get_days()));
        let days = i32::from_argument(value, spelling).ok().map(i64::from).or(since_1970).filter(|days| *days >= -1);
        days.map(Self).ok_or_else(|| "must be a number of days, a date as YYYY-MM-DD, or -1".into())
    }
}

args! {
    /// Return a user's password hash and its ageing. The values are empty if there is no such entry.
    struct Info as "shadow.info", Reads { user: Named, _root: Lacking = None }

    /// List the users in /etc/shadow.
    struct ListUsers as "shadow.list_users", Reads { _root: Lacking = None }

    /// Return the hash of an account that has never had a password.
    struct DefaultHash as "shadow.default_hash", Reads {}

    /// Hash a password for /etc/shadow.
    struct GenPassword as "shadow.gen_password", Reads {
        /// The password.
        password: String,
        /// The salt, perhaps after `rounds=N$`; random unless given.
        crypt_salt: Option<String> = None,
        /// sha512, sha256 or md5.
        algorithm: Option<String> = "sha512",
    }

    /// Set a user's password hash.
    struct SetPassword as "shadow.set_password" {
        user: Named,
        /// The hash.
        password: String,
        _use_usermod: Cosmetic = false,
        _root: Lacking = None,
    }

    /// Let a user log in without a password.
    struct DelPassword as "shadow.del_password" { user: Named, _root: Lacking = None }

    /// Keep a user's password from working.
    struct LockPassword as "shadow.lock_password" { user: Named, _root: Lacking = None }

    /// Let a locked password work again.
    struct UnlockPassword as "shadow.unlock_password" { user: Named, _root: Lacking = None }
}

macro_rules! ages {
    ($($doc:literal $type:ident as $name:literal: $field:ident => $age:ident,)*) => {$(
        args! {
            #[doc = $doc]
            struct $type as $name {
                user: Named,
                /// Days, or a date as YYYY-MM-DD; -1 for none.
                $field: Days,
                _root: Lacking = None,
            }
        }

        one_liners! {
            $type: bool = |it, cx| Ok(succeeded(cx, cx.host().set_password_age(&it.user.name, Age::$age, it.$field.0)));
        }
    )*};
}

ages! {
    " Set the day of a password's last change." SetDate as "shadow.set_date": date => LastChange,
    " Set how soon a password may be changed." SetMindays as "shadow.set_mindays": mindays => Min,
    " Set how long a password lasts." SetMaxdays as "shadow.set_maxdays": maxdays => Max,
    " Set how early a user hears that the password runs out." SetWarndays as "shadow.set_warndays": warndays => Warn,
    " Set how long a password works after it has run out." SetInactdays as "shadow.set_inactdays": inactdays => Inactive,
    " Set the day on which an account ends." SetExpire as "shadow.set_expire": expire => Expire,
}

one_liners! {
    Info: Map = |it, cx| Ok(describe(cx.host().shadow(&it.user.name).unwrap_or_default().as_ref()));
    DefaultHash: &'static str = |_, _cx| Ok("!");
    SetPassword: bool = |it, cx| Ok(succeeded(cx, cx.host().set_password_hash(&it.user.name, &it.password)));
    DelPassword: bool = |it, cx| Ok(succeeded(cx, cx.host().clear_password(&it.user.name)));
    LockPassword: bool = |it, cx| {
        let exists = cx.host().shadow(&it.user.name)?.is_some() || cx.failing(false);
        Ok(exists && succeeded(cx, cx.host().lock_password(&it.user.name, true)))
    };
    UnlockPassword: bool = |it, cx| Ok(succeeded(cx, cx.host().lock_password(&it.user.name, false)));
}

pub fn describe(entry: Option<&Shadow>) -> Map {
    let mut info = map! { "name" => entry.map_or("", |it| &it.name), "passwd" => entry.map_or("", |it| &it.hash) };
    for (index, key) in ["lstchg", "min", "max", "warn", "inact", "expire"].into_iter().enumerate() {
        info.insert(key.into(), entry.map_or("".into(), |entry| entry.ages[index].into()));
    }
    info
}

impl Function for ListUsers {
    type Output = Vec<String>;

    fn call(self, cx: &Ctx) -> Result<Vec<String>> {
        let mut names: Vec<_> = cx.host().shadows()?.into_iter().map(|entry| entry.name).collect();
        names.arrange();
        Ok(names)
    }
}

impl Function for GenPassword {
    type Output = String;

    fn call(self, _: &Ctx) -> Result<String> {
        let method = match self.algorithm.as_deref() {
            None | Some("sha512") => Method::Sha512,
            Some("sha256") => Method::Sha256,
            Some("md5") => Method::Md5,
            Some(other) => {
                return Err(Error::unsupported(format!("natron cannot hash a password with '{other}'"))
                    .hint("use sha512, sha256 or md5"));
            }
        };
        crypt::hash(method, &self.password, self.crypt_salt.as_deref())
    }
}
