//! `shadow.*`: password hashes and their ageing.

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, FromArgument, Ignored, Unsupported, functions};
use crate::host::accounts::crypt::{self, Method};
use crate::host::accounts::{Age, Shadow};
use crate::modules::common::{Named, succeeded};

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

functions! {
    /// Return a user's password hash and its ageing. The values are empty if there is no such entry.
    struct Info as "shadow.info", Reads => info { user: Named, _root: Unsupported = None }

    /// List the users in /etc/shadow.
    struct ListUsers as "shadow.list_users", Reads => list_users { _root: Unsupported = None }

    /// Return the hash of an account that has never had a password.
    struct DefaultHash as "shadow.default_hash", Reads => default_hash {}

    /// Hash a password for /etc/shadow.
    struct GenPassword as "shadow.gen_password", Reads => gen_password {
        /// The password.
        password: String,
        /// The salt, perhaps after `rounds=N$`; random unless given.
        crypt_salt: Option<String> = None,
        /// sha512, sha256 or md5.
        algorithm: Option<String> = "sha512",
    }

    /// Set a user's password hash.
    struct SetPassword as "shadow.set_password" => set_password {
        user: Named,
        /// The hash.
        password: String,
        _use_usermod: Ignored = false,
        _root: Unsupported = None,
    }

    /// Let a user log in without a password.
    struct DelPassword as "shadow.del_password" => del_password { user: Named, _root: Unsupported = None }

    /// Keep a user's password from working.
    struct LockPassword as "shadow.lock_password" => lock_password { user: Named, _root: Unsupported = None }

    /// Let a locked password work again.
    struct UnlockPassword as "shadow.unlock_password" => unlock_password { user: Named, _root: Unsupported = None }
}

functions! {
    /// Set the day of a password's last change.
    struct SetDate as "shadow.set_date" => set_date {
        user: Named,
        /// Days, or a date as YYYY-MM-DD; -1 for none.
        date: Days,
        _root: Unsupported = None,
    }

    /// Set how soon a password may be changed.
    struct SetMindays as "shadow.set_mindays" => set_mindays {
        user: Named,
        /// Days, or a date as YYYY-MM-DD; -1 for none.
        mindays: Days,
        _root: Unsupported = None,
    }

    /// Set how long a password lasts.
    struct SetMaxdays as "shadow.set_maxdays" => set_maxdays {
        user: Named,
        /// Days, or a date as YYYY-MM-DD; -1 for none.
        maxdays: Days,
        _root: Unsupported = None,
    }

    /// Set how early a user hears that the password runs out.
    struct SetWarndays as "shadow.set_warndays" => set_warndays {
        user: Named,
        /// Days, or a date as YYYY-MM-DD; -1 for none.
        warndays: Days,
        _root: Unsupported = None,
    }

    /// Set how long a password works after it has run out.
    struct SetInactdays as "shadow.set_inactdays" => set_inactdays {
        user: Named,
        /// Days, or a date as YYYY-MM-DD; -1 for none.
        inactdays: Days,
        _root: Unsupported = None,
    }

    /// Set the day on which an account ends.
    struct SetExpire as "shadow.set_expire" => set_expire {
        user: Named,
        /// Days, or a date as YYYY-MM-DD; -1 for none.
        expire: Days,
        _root: Unsupported = None,
    }
}

fn set_date(args: SetDate, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().set_password_age(&args.user.name, Age::LastChange, args.date.0)))
}

fn set_mindays(args: SetMindays, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().set_password_age(&args.user.name, Age::Min, args.mindays.0)))
}

fn set_maxdays(args: SetMaxdays, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().set_password_age(&args.user.name, Age::Max, args.maxdays.0)))
}

fn set_warndays(args: SetWarndays, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().set_password_age(&args.user.name, Age::Warn, args.warndays.0)))
}

fn set_inactdays(args: SetInactdays, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().set_password_age(&args.user.name, Age::Inactive, args.inactdays.0)))
}

fn set_expire(args: SetExpire, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().set_password_age(&args.user.name, Age::Expire, args.expire.0)))
}

fn info(args: Info, cx: &Ctx) -> Result<Map> {
    Ok(describe(cx.host().shadow(&args.user.name).unwrap_or_default().as_ref()))
}

fn default_hash(_: DefaultHash, _: &Ctx) -> Result<&'static str> {
    Ok("!")
}

fn set_password(args: SetPassword, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().set_password_hash(&args.user.name, &args.password)))
}

fn del_password(args: DelPassword, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().clear_password(&args.user.name)))
}

fn lock_password(args: LockPassword, cx: &Ctx) -> Result<bool> {
    let exists = cx.host().shadow(&args.user.name)?.is_some() || cx.failing(false);
    Ok(exists && succeeded(cx, cx.host().lock_password(&args.user.name, true)))
}

fn unlock_password(args: UnlockPassword, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().lock_password(&args.user.name, false)))
}

pub fn describe(entry: Option<&Shadow>) -> Map {
    let mut info = map! { "name" => entry.map_or("", |it| &it.name), "passwd" => entry.map_or("", |it| &it.hash) };
    for (index, key) in ["lstchg", "min", "max", "warn", "inact", "expire"].into_iter().enumerate() {
        info.insert(key.into(), entry.map_or("".into(), |entry| entry.ages[index].into()));
    }
    info
}

fn list_users(_: ListUsers, cx: &Ctx) -> Result<Vec<String>> {
    let mut names: Vec<_> = cx.host().shadows()?.into_iter().map(|entry| entry.name).collect();
    names.sort();
    Ok(names)
}

fn gen_password(args: GenPassword, _: &Ctx) -> Result<String> {
    let method = match args.algorithm.as_deref() {
        None | Some("sha512") => Method::Sha512,
        Some("sha256") => Method::Sha256,
        Some("md5") => Method::Md5,
        Some(other) => {
            return Err(Error::unsupported(format!("natron cannot hash a password with '{other}'"))
                .hint("use sha512, sha256 or md5"));
        }
    };
    crypt::hash(method, &args.password, args.crypt_salt.as_deref())
}
