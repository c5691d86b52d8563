//! `sysctl.*`: kernel parameters.

use super::system::{self, Parameter};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions};
use crate::host::{TextFile, Tool};

functions! {
    /// Return the file that parameters are kept in unless another is named.
    struct DefaultConfig as "sysctl.default_config", Reads => default_config {}

    /// Return all kernel parameters.
    struct Show as "sysctl.show", Reads => show {
        /// Return those that this file sets instead.
        config_file: Value = false,
    }

    /// Return a kernel parameter.
    struct Get as "sysctl.get", Reads => get {
        /// Its name.
        name: String,
    }

    /// Set a kernel parameter until the next boot.
    struct Assign as "sysctl.assign" => assign {
        /// Its name.
        name: String,
        /// Its value.
        value: String,
    }

    /// Set a kernel parameter, now and at boot.
    struct Persist as "sysctl.persist" => persist {
        /// Its name.
        name: String,
        /// Its value.
        value: String,
        /// The file to keep it in.
        config: Option<String> = None,
    }
}

fn default_config(_: DefaultConfig, cx: &Ctx) -> Result<&'static str> {
    Ok(system::default_file(cx.host()))
}

fn show(args: Show, cx: &Ctx) -> Result<Value> {
    Ok(match args.config_file.as_str().map(|path| TextFile::open(cx.host(), path)).transpose()? {
        Some(file) if file.exists => settings(&file.text),
        Some(_) => Value::List(Vec::new()),
        // It fails if a single parameter is unreadable.
        None => settings(&cx.host().query(Tool::new("sysctl").args(["-a"]))?.stdout),
    })
}

fn get(args: Get, cx: &Ctx) -> Result<String> {
    let missing = || Error::execution(format!("sysctl {} does not exist, or cannot be read", args.name));
    system::get(cx.host(), &args.name)?.ok_or_else(missing)
}

fn assign(args: Assign, cx: &Ctx) -> Result<Map> {
    system::assign(cx.host(), &args.name, &args.value).map(|()| map! { &args.name => &args.value })
}

fn persist(args: Persist, cx: &Ctx) -> Result<&'static str> {
    Ok(match Parameter::examine(cx.host(), &args.name, &args.value, args.config.as_deref())? {
        parameter if parameter.is_live() && parameter.is_stored() => "Already set",
        parameter => parameter.persist(cx.host()).map(|()| "Updated")?,
    })
}

fn settings(text: &str) -> Value {
    text.lines().filter_map(system::setting).map(|(name, value)| (name.into(), value.into())).collect::<Map>().into()
}
