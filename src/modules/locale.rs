//! `locale.*`: the system's locale, and generating others.

use super::system::text_grain;
use crate::engine::{Entry, Probe, args};
use crate::host::settings::locale::{self, Platform};
use crate::value::{Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<ListAvail>(),
    Entry::of::<Avail>(),
    Entry::of::<GetLocale>(),
    Entry::of::<SetLocale>(),
    Entry::of::<GenLocale>(),
];

args! {
    /// Return the locales that are ready for use.
    struct ListAvail as "locale.list_avail", Reads {}

    /// Tell whether a locale is ready for use.
    struct Avail as "locale.avail", Reads {
        /// Its name.
        locale: String,
    }

    /// Return the system's `LANG`.
    struct GetLocale as "locale.get_locale", Reads {}

    /// Set the system's `LANG`.
    struct SetLocale as "locale.set_locale" {
        /// A locale, such as `en_US.UTF-8`.
        locale: String,
    }

    /// Generate a locale, and tell whether that worked.
    struct GenLocale as "locale.gen_locale" {
        /// Its name, and perhaps its character map after a space.
        locale: String,
        /// Return what the generator said.
        verbose: bool = false,
    }
}

functions! {
    ListAvail(_it, cx) => locale::available(cx.host())?,
    Avail(it, cx) => locale::is_available(cx.host(), &it.locale)?,
    GetLocale(_it, cx) => locale::current(cx.host(), &platform(&Probe::new(cx))?)?,
    SetLocale(it, cx) => locale::set(cx.host(), &platform(&Probe::new(cx))?, &it.locale).map(|()| true)?,
    GenLocale(it, cx) => match locale::generate(cx.host(), &platform(&Probe::new(cx))?, &it.locale)? {
        Some(reply) if it.verbose => Value::Map(super::cron::report(&reply)),
        reply => Value::Bool(reply.is_some_and(|reply| reply.succeeded())),
    },
}

pub fn platform(probe: &Probe) -> Result<Platform> {
    let release = text_grain(probe, "osmajorrelease")?.parse().unwrap_or(u32::MAX);
    Ok(Platform { os: text_grain(probe, "os")?, family: text_grain(probe, "os_family")?, release })
}
