//! `locale.*`: the system's locale, and generating others.

use super::system::{self, Platform};
use crate::base::{Result, Value};
use crate::engine::{Ctx, Probe, functions};
use crate::modules::common::text_grain;
use crate::modules::cron::functions::report;

functions! {
    /// Return the locales that are ready for use.
    struct ListAvail as "locale.list_avail", Reads => list_avail {}

    /// Tell whether a locale is ready for use.
    struct Avail as "locale.avail", Reads => avail {
        /// Its name.
        locale: String,
    }

    /// Return the system's `LANG`.
    struct GetLocale as "locale.get_locale", Reads => get_locale {}

    /// Set the system's `LANG`.
    struct SetLocale as "locale.set_locale" => set_locale {
        /// A locale, such as `en_US.UTF-8`.
        locale: String,
    }

    /// Generate a locale, and tell whether that worked.
    struct GenLocale as "locale.gen_locale" => gen_locale {
        /// Its name, and perhaps its character map after a space.
        locale: String,
        /// Return what the generator said.
        verbose: bool = false,
    }
}

fn list_avail(_: ListAvail, cx: &Ctx) -> Result<Vec<String>> {
    system::available(cx.host())
}

fn avail(args: Avail, cx: &Ctx) -> Result<bool> {
    system::is_available(cx.host(), &args.locale)
}

fn get_locale(_: GetLocale, cx: &Ctx) -> Result<String> {
    system::current(cx.host(), &platform(&Probe::new(cx))?)
}

fn set_locale(args: SetLocale, cx: &Ctx) -> Result<bool> {
    system::set(cx.host(), &platform(&Probe::new(cx))?, &args.locale).map(|()| true)
}

fn gen_locale(args: GenLocale, cx: &Ctx) -> Result<Value> {
    Ok(match system::generate(cx.host(), &platform(&Probe::new(cx))?, &args.locale)? {
        Some(reply) if args.verbose => Value::Map(report(&reply)),
        reply => Value::Bool(reply.is_some_and(|reply| reply.succeeded())),
    })
}

pub fn platform(probe: &Probe) -> Result<Platform> {
    let release = text_grain(probe, "osmajorrelease")?.parse().unwrap_or(u32::MAX);
    Ok(Platform { os: text_grain(probe, "os")?, family: text_grain(probe, "os_family")?, release })
}
