//! `device.*`

use super::system::{self, terminal};
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Keywords, Rest, functions};

functions! {
    /// On a proxy minion, return whether the device answers. `test.ping` is this there.
    struct Ping as "device.ping", Reads => ping {}

    /// On a proxy minion, ask the device for its grains.
    struct Grains as "device.grains", Reads => grains {}

    /// On a proxy minion, call a function of its type's module.
    struct Call as "device.call" => call {
        /// Without the type, as in `package_list`.
        function: String,
        /// Its arguments.
        args: Rest<Value>,
        /// Its keywords.
        kwargs: Keywords,
    }

    /// On a proxy of the type `ssh`, type lines at the device's prompt, and return what it prints.
    ///
    /// Example:
    ///
    ///     natron exec 'sw*' device.cli 'show version'
    struct Cli as "device.cli" => cli {
        /// The commands. It stops at the first that fails.
        lines: Rest<String>,
    }
}

fn ping(_: Ping, cx: &Ctx) -> Result<Value> {
    let answer = system::call(cx, "ping", Vec::new())?;
    Ok(if answer.is_truthy() { answer } else { cx.failing(answer) })
}

fn grains(_: Grains, cx: &Ctx) -> Result<Map> {
    match system::call_if_offered(cx, "grains", Vec::new())?.unwrap_or(Map::new().into()) {
        Value::Map(grains) => Ok(grains),
        other => Err(Error::execution(format!("the device's grains are {}, not a map", other.kind()))),
    }
}

fn call(Call { function, args, kwargs }: Call, cx: &Ctx) -> Result<Value> {
    system::call(cx, &function, args.0.into_iter().map(Argument::positional).chain(kwargs.0).collect())
}

fn cli(Cli { lines }: Cli, cx: &Ctx) -> Result<String> {
    if !system::proxy_type(cx)?.starts_with("ssh") {
        return Err(Error::execution("only a proxy of the type ssh has a command line"));
    }
    let printed = terminal::send(cx, lines.0.iter().flat_map(|text| text.lines()).map(Into::into).collect())?;
    Ok(printed.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"))
}
