//! Webhooks: a request becomes an event below `salt/netapi/hook`.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use hyper::HeaderMap;
use ring::hmac;

use crate::base::config::Settings;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::master::bus::{Event, sockets};

pub const SIGNATURE: &str = "x-hub-signature-256";
const PREFIX: &str = "salt/netapi/hook";
const MAX_TAG_BYTES: usize = 1024;
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// With one of these, whoever reads the event could act as its sender.
const PRIVATE_HEADERS: [&str; 6] =
    ["authorization", "cookie", "proxy-authorization", "x-auth-token", "x-hub-signature", SIGNATURE];

/// As GitHub and Gitea sign: `sha256=`, then the body's HMAC.
pub fn is_signed(secret: &str, body: &[u8], signature: Option<&str>) -> bool {
    let given = signature.and_then(|it| hex::decode(it.strip_prefix("sha256=")?).ok());
    given.is_some_and(|given| hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body, &given).is_ok())
}

fn tag(path: &[&str]) -> Result<String> {
    let tag = [&[PREFIX], path].concat().join("/");
    let is_odd = tag.contains(char::is_control) || tag.split('/').any(|part| matches!(part, "" | "." | ".."));
    if is_odd || tag.len() > MAX_TAG_BYTES { Err(Error::usage("This path cannot be a tag")) } else { Ok(tag) }
}

/// Reactions look headers up in this spelling, such as `X-Github-Event`.
fn title_case(name: &str) -> String {
    let word = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_ascii_uppercase() + rest);
    name.split('-').map(|it| word(it).unwrap_or_default()).collect::<Vec<_>>().join("-")
}

pub fn fire(settings: &Settings, path: &[&str], headers: &HeaderMap, body: &[u8], data: Value) -> Result<()> {
    let text = |bytes: &[u8]| Value::from(&*String::from_utf8_lossy(bytes));
    let headers = headers.iter().filter(|(name, _)| !PRIVATE_HEADERS.contains(&name.as_str()));
    let headers: Map =
        headers.map(|(name, value)| (title_case(name.as_str()).into(), text(value.as_bytes()))).collect();
    let post = if data.is_truthy() { data } else { Map::new().into() };
    let event = Event::new(tag(path)?, map! { "body" => text(body), "post" => post, "headers" => headers });
    // Only to the master: the sender must learn that nothing will react, so that it can try again.
    let sent = UnixStream::connect(settings.socket_dir()?.join(sockets::INTAKE)).and_then(|mut master| {
        master.set_write_timeout(Some(WRITE_TIMEOUT))?;
        master.write_all(&sockets::frame(&event, true))
    });
    sent.map_err(|_| Error::new(ErrorKind::Unreachable, "The master is not running"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_tag_stays_below_the_prefix(path in prop::collection::vec("[a./\n]{0,4}", 0..4)) {
            if let Ok(tag) = tag(&path.iter().map(String::as_str).collect::<Vec<_>>()) {
                let whole = tag + "/";
                prop_assert!(whole.starts_with("salt/netapi/hook/") && !whole.contains("/../") && !whole.contains('\n'));
            }
        }
    }
}
