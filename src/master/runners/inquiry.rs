//! A question to the running master, over its bus.

use std::time::{Duration, Instant};

use super::Run;
use crate::base::{Error, ErrorKind, Map, Result, Value, text};
use crate::master::bus::Event;
use crate::master::bus::sockets::{EventSender, Listener};

const TIMEOUT: Duration = Duration::from_secs(5);
/// The answer to the first may come before the master has taken the listener on.
const ASK_EVERY: Duration = Duration::from_millis(200);

/// The answer's tag starts with `tag`, and its `answers` is the question's `request`.
pub fn ask_master(run: &Run, tag: &str, data: Map) -> Result<Value> {
    let (folder, id, started) = (run.settings.socket_dir()?, Value::from(text::random_hex(8)?), Instant::now());
    let (mut sender, listener) = (EventSender::connect(&folder), Listener::start(&folder)?);
    let request = Event::new(tag, data.with("request", id.clone()));
    while sender.is_heard() && started.elapsed() < TIMEOUT {
        sender.fire(&request);
        let asked = Instant::now();
        while let Some(Ok(event)) =
            ASK_EVERY.checked_sub(asked.elapsed()).map(|left| listener.events.recv_timeout(left))
        {
            let data = event.tag.starts_with(tag).then(|| event.data()).transpose()?;
            if let Some(data) = data.filter(|data| data.get("answers") == Some(&id)) {
                return Ok(data);
            }
        }
    }
    Err(Error::new(ErrorKind::Unreachable, "the master does not answer").hint("start it with `natron master`"))
}
