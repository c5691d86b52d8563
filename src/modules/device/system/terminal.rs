//! A device's command line. The proxy's daemon keeps the login, and takes a list of lines on a socket.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::Call;
use crate::base::{Context, Error, Result, Value, json, map, message};
use crate::engine::Ctx;
use crate::host::minion_socket;

/// A connection carries a `Vec<String>`, and is answered with a `Result<Vec<String>>`.
pub const SOCKET: &str = "device.sock";

/// What the device prints for each line. No other job's lines come between them.
pub fn send(cx: &Ctx, lines: Vec<String>) -> Result<Vec<String>> {
    let cache_dir = Path::new(cx.opts.get("cachedir").and_then(Value::as_str).unwrap_or_default());
    let (request, mut answer) = (message::to_bytes(&lines)?, Vec::new());
    let exchange = || {
        let mut stream = minion_socket::with_path(cache_dir, SOCKET, UnixStream::connect)?;
        stream.write_all(&request)?;
        stream.shutdown(std::net::Shutdown::Write).and_then(|()| stream.read_to_end(&mut answer))
    };
    cx.while_waiting(exchange).context(|| "the proxy does not answer")?;
    message::read::<Result<_>>(&answer)
        .map_err(|_| Error::execution("the proxy has stopped; the lines may have been sent"))?
}

/// `ssh_sample`: the shell of Salt's tutorial for proxies, which answers in JSON.
pub(super) fn answer_as_sample(cx: &Ctx, Call { function, name, version }: &Call) -> Result<Option<Value>> {
    let ask = |words: &[&str]| {
        if let Some(word) = words.iter().find(|word| word.is_empty() || word.contains(char::is_whitespace)) {
            return Err(Error::invocation(format!("{word:?} is no name")));
        }
        let printed = send(cx, vec![words.join(" ")])?.concat();
        let object = printed.find('{').zip(printed.rfind('}')).and_then(|(start, end)| printed.get(start..=end));
        json::parse(object.ok_or_else(|| Error::execution(format!("the device answers {} with: {printed}", words[0])))?)
    };
    Ok(Some(match *function {
        "ping" => send(cx, vec!["help".into()]).map(|_| true)?.into(),
        "initialized" => true.into(),
        "grains" | "grains_refresh" => ask(&["info"])?,
        "package_list" => ask(&["pkg_list"])?,
        "package_install" => ask(&["pkg_install", name].into_iter().chain(version.as_deref()).collect::<Vec<_>>())?,
        "package_remove" => ask(&["pkg_remove", name])?,
        "service_list" => ask(&["ps"])?,
        "service_status" => map! { "comment" => ask(&["ps"])?.get(name).cloned() }.into(),
        "service_start" | "service_stop" | "service_restart" => ask(&[function.trim_start_matches("service_"), name])?,
        _ => return Ok(None),
    }))
}
