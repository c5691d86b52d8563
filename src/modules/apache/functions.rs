//! `apache.*`

use std::path::PathBuf;

use super::system::{self, Part};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, functions};
use crate::host::TextFile;

macro_rules! part_functions {
    ($($part:ident $field:ident: $($type:ident $call:ident $name:literal)+;)*) => {$(
        part_functions!(@ $part $field $($type $call $name)+);
    )*};
    (@ $part:ident $field:ident $check:ident $is_on:ident $check_name:literal $on:ident $enable:ident $on_name:literal
        $off:ident $disable:ident $off_name:literal) => {
        functions! {
            /// Tell whether it is enabled, on Debian.
            struct $check as $check_name, Reads => $is_on {
                /// Its name.
                $field: String,
            }

            /// Enable it, on Debian.
            struct $on as $on_name => $enable { named: $check }

            /// Disable it, on Debian.
            struct $off as $off_name => $disable { named: $check }
        }

        fn $is_on(args: $check, _: &Ctx) -> Result<bool> {
            Ok(Part::$part.is_enabled(&args.$field))
        }

        fn $enable(args: $on, cx: &Ctx) -> Result<Map> {
            switch(cx, Part::$part, &args.named.$field, true)
        }

        fn $disable(args: $off, cx: &Ctx) -> Result<Map> {
            switch(cx, Part::$part, &args.named.$field, false)
        }
    };
}

part_functions! {
    Module r#mod: HasModule has_module "apache.check_mod_enabled" EnableModule enable_module "apache.a2enmod"
        DisableModule disable_module "apache.a2dismod";
    Site site: HasSite has_site "apache.check_site_enabled" EnableSite enable_site "apache.a2ensite"
        DisableSite disable_site "apache.a2dissite";
    Conf conf: HasConf has_conf "apache.check_conf_enabled" EnableConf enable_conf "apache.a2enconf"
        DisableConf disable_conf "apache.a2disconf";
}

functions! {
    /// Return the server's version.
    struct Version as "apache.version", Reads => version {}

    /// Return the server's version, and how it was built.
    struct FullVersion as "apache.fullversion", Reads => full_version {}

    /// List the static and the shared modules that the configuration loads.
    struct Modules as "apache.modules", Reads => modules {}

    /// List the modules that are compiled in.
    struct ServerMods as "apache.servermods", Reads => server_mods {}

    /// Start, stop or reload the server, or test its configuration.
    struct Signal as "apache.signal" => signal {
        /// `start`, `stop`, `restart`, `graceful`, `graceful-stop`, `configtest`, `status` or `fullstatus`.
        signal: String,
    }

    /// Return the text of a configuration, and write it.
    struct Config as "apache.config" => config {
        /// The file.
        name: PathBuf,
        /// Directives. A map with the key `this` is a section.
        config: OneOrMany<Map>,
        /// Write the file.
        edit: bool = true,
    }
}

fn switch(cx: &Ctx, part: Part, name: &str, is_on: bool) -> Result<Map> {
    let reply = cx.host().perform(part.switch(name, is_on))?;
    cx.set_retcode(reply.status);
    let (noun, verb) = (["Mod", "Site", "Conf"][part as usize], if is_on { "Enable" } else { "Disable" });
    let status = match reply.status {
        0 => format!("{noun} {name} {}d", verb.to_lowercase()).into(),
        1 if is_on => format!("{noun} {name} Not found").into(),
        other => Value::from(other),
    };
    Ok(map! { "Name" => format!("Apache2 {verb} {noun}"), noun => name, "Status" => status })
}

fn version(_: Version, _: &Ctx) -> Result<Option<String>> {
    Ok(system::describe("-v")?.lines().find_map(|line| line.strip_prefix("Server version: ")).map(Into::into))
}

fn full_version(_: FullVersion, _: &Ctx) -> Result<Map> {
    let printed = system::describe("-V")?;
    let defined: Value = printed.lines().filter_map(|line| line.trim_start().strip_prefix("-D ")).collect();
    let facts = printed.lines().filter_map(|line| line.split_once(": "));
    let facts = facts.map(|(key, value)| (key.trim().to_lowercase().replace(' ', "_").into(), value.trim().into()));
    Ok(facts.collect::<Map>().with("compiled_with", defined))
}

fn modules(_: Modules, _: &Ctx) -> Result<Map> {
    let printed = system::describe("-M")?;
    let named = |end| printed.lines().filter_map(|line| line.strip_suffix(end)).map(str::trim).collect::<Value>();
    Ok(map! { "static" => named("(static)"), "shared" => named("(shared)") })
}

fn server_mods(_: ServerMods, _: &Ctx) -> Result<Value> {
    Ok(system::describe("-l")?.lines().filter(|line| line.ends_with(".c")).map(str::trim).collect())
}

fn signal(args: Signal, cx: &Ctx) -> Result<String> {
    let tool = match &*args.signal {
        "configtest" | "status" | "fullstatus" => system::control(),
        "start" | "stop" | "restart" | "graceful" | "graceful-stop" => system::control().args(["-k"]),
        other => return Err(Error::invocation(format!("'{other}' is not a signal for Apache"))),
    };
    let tool = tool.args([&args.signal]);
    let line = tool.words().join(" ".as_ref());
    let reply = cx.host().perform(tool)?;
    cx.set_retcode(reply.status);
    let is_silent = reply.succeeded() && reply.complaint().is_empty();
    Ok(if is_silent {
        format!("Command: \"{}\" completed successfully!", line.display())
    } else {
        reply.complaint().into()
    })
}

fn config(args: Config, cx: &Ctx) -> Result<String> {
    let text = system::text_of(&args.config.0)?;
    if args.edit {
        TextFile::open(cx.host(), &args.name)?.save(cx.host(), &format!("# This file is managed by Salt.\n{text}"))?;
    }
    Ok(text)
}
