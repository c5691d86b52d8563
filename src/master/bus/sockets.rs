//! Events between processes, in Salt's form and on Salt's sockets, so that either master will do.
//!
//! Without a master, each listener has a socket of its own, and whoever fires writes to all of them.

use std::fs::{self, DirBuilder};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use super::Event;
pub use crate::base::config::EVENT_INTAKE as INTAKE;
use crate::base::{Context, Result, text};

pub const OUTLET: &str = "master_event_pub.ipc";
const LISTENERS: &str = "listeners";
const MAX_EVENT_BYTES: u64 = 80 << 20;
/// A map of an empty `head`, and a `body` whose value follows.
const LEAD: &[u8] = b"\x82\xa4head\x80\xa4body";
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
const LOOK_FOR_MASTER_EVERY: Duration = Duration::from_millis(200);
const EVENTS_WAITING: usize = 1024;

/// Replaces a socket that nobody listens on.
pub fn bind(path: &Path, mode: u32) -> Result<UnixListener> {
    let listen = || {
        if UnixStream::connect(path).is_ok() {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let _ = fs::remove_file(path);
        // Nobody can connect before `listen`, so the mode is in force from the start.
        let socket = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None)?;
        socket.bind(&socket2::SockAddr::unix(path)?)?;
        fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
        socket.listen(1024).map(|()| std::os::fd::OwnedFd::from(socket).into())
    };
    listen()
        .context(|| format!("cannot listen on {}", path.display()))
        .map_err(|error| error.hint("`sock_dir` must be short, writable, and not that of another running master"))
}

/// Writers put the length in front; Salt 3008's readers expect none.
pub fn frame(event: &Event, with_length: bool) -> Vec<u8> {
    let body = (event.tag.len() + 2 + event.packed.len()) as u32;
    let length = (body + LEAD.len() as u32 + 5).to_be_bytes();
    let lead = if with_length { &length[..] } else { &[] };
    [lead, LEAD, &[0xc6], &body.to_be_bytes(), event.tag.as_bytes(), b"\n\n", &event.packed].concat()
}

/// Takes either form.
pub fn read(stream: &mut impl Read) -> io::Result<Event> {
    let invalid = || io::Error::new(io::ErrorKind::InvalidData, "not an event in Salt's form");
    let mut take = |count: u64| {
        let mut bytes = Vec::new();
        let got = stream.by_ref().take(count).read_to_end(&mut bytes)?;
        if got as u64 == count { Ok(bytes) } else { Err(io::Error::from(io::ErrorKind::UnexpectedEof)) }
    };
    let mut lead = take(4)?;
    if lead[0] != LEAD[0] {
        lead.clear();
    }
    lead.extend(take((LEAD.len() + 1 - lead.len()) as u64)?);
    let number = |bytes: Vec<u8>| bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
    let length = match lead.strip_prefix(LEAD).ok_or_else(invalid)? {
        [short @ 0xa0..=0xbf] => (short - 0xa0).into(),
        [0xc4 | 0xd9] => number(take(1)?),
        [0xc5 | 0xda] => number(take(2)?),
        [0xc6 | 0xdb] => number(take(4)?),
        _ => return Err(invalid()),
    };
    let mut body = take(Some(length).filter(|length| *length <= MAX_EVENT_BYTES).ok_or_else(invalid)?)?;
    let end = memchr::memmem::find(&body, b"\n\n").ok_or_else(invalid)?;
    let packed = body.split_off(end + 2);
    body.truncate(end);
    Ok(Event { tag: text::lossy(body), packed })
}

/// Passes on the events of each connection, on threads of their own.
pub fn take_in(listener: UnixListener, pass_on: impl Fn(Event) + Clone + Send + 'static) {
    std::thread::spawn(move || {
        loop {
            let Ok((stream, _)) = listener.accept() else {
                std::thread::sleep(LOOK_FOR_MASTER_EVERY);
                continue;
            };
            let (mut stream, pass_on) = (BufReader::new(stream), pass_on.clone());
            let reading = move || std::iter::from_fn(|| read(&mut stream).ok()).for_each(pass_on);
            if let Err(cause) = std::thread::Builder::new().spawn(reading) {
                log::warn!("Events were lost: {cause}");
            }
        }
    });
}

/// Fires at the master, or else at each listener.
pub struct EventSender(Vec<UnixStream>);

impl EventSender {
    pub fn connect(folder: &Path) -> Self {
        let connect = |path: PathBuf| {
            let socket = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None).ok()?;
            // It bounds the wait for a stopped listener's full queue, too.
            socket.set_write_timeout(Some(WRITE_TIMEOUT)).ok()?;
            socket.connect(&socket2::SockAddr::unix(path).ok()?).ok()?;
            Some(UnixStream::from(std::os::fd::OwnedFd::from(socket)))
        };
        let listeners = || fs::read_dir(folder.join(LISTENERS)).into_iter().flatten().flatten();
        Self(match connect(folder.join(INTAKE)) {
            Some(master) => vec![master],
            None => listeners().filter_map(|entry| connect(entry.path())).collect(),
        })
    }

    pub fn is_heard(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn fire(&mut self, event: &Event) {
        let bytes = frame(event, true);
        self.0.retain_mut(|stream| match stream.write_all(&bytes) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                log::warn!("A listener does not read its events, and gets no more of this run's");
                false
            }
            written => written.is_ok(),
        });
    }
}

/// Hears the master's bus whenever there is a master, and `natron ssh` when there is none.
pub struct Listener {
    pub events: Receiver<Event>,
    socket: PathBuf,
}

impl Listener {
    pub fn start(folder: &Path) -> Result<Self> {
        // Parallel steps each have one.
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let own = folder.join(LISTENERS);
        let make = || {
            DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
            DirBuilder::new().recursive(true).mode(0o700).create(&own)?;
            fs::read_dir(&own)
        };
        for entry in make().context(|| format!("cannot use {}", own.display()))?.flatten() {
            let is_old = entry
                .metadata()
                .and_then(|info| info.modified())
                .is_ok_and(|made| made.elapsed().is_ok_and(|age| age > WRITE_TIMEOUT));
            if is_old
                && UnixStream::connect(entry.path())
                    .is_err_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        let (sender, events) = mpsc::sync_channel(EVENTS_WAITING);
        let (outlet, from_master) = (folder.join(OUTLET), sender.clone());
        let first = UnixStream::connect(&outlet).ok();
        std::thread::spawn(move || follow_master(&outlet, first, &from_master));
        let socket = own.join(format!("{}.{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed)));
        take_in(bind(&socket, 0o600)?, move |event| drop(sender.send(event)));
        Ok(Self { events, socket })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}

fn follow_master(outlet: &Path, mut first: Option<UnixStream>, sender: &SyncSender<Event>) {
    loop {
        if let Some(stream) = first.take().or_else(|| UnixStream::connect(outlet).ok()) {
            let mut stream = BufReader::new(stream);
            if std::iter::from_fn(|| read(&mut stream).ok()).any(|event| sender.send(event).is_err()) {
                return;
            }
            log::warn!("The master has stopped, or this listener fell behind; events may be missing here");
        }
        std::thread::sleep(LOOK_FOR_MASTER_EVERY);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::{any_binary_value, seeded};

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn events_survive_both_forms(tag in "[a-z/ ]{0,300}", value in any_binary_value(), with_length: bool) {
            let event = Event::new(tag, map! { "data" => value });
            let bytes = frame(&event, with_length);
            prop_assert!(read(&mut &bytes[..bytes.len() - 1]).is_err());
            prop_assert_eq!(read(&mut &bytes[..]).unwrap(), event);
        }

        #[test]
        fn an_event_is_no_larger_than_its_frame(tail in prop::collection::vec(prop_oneof![Just(10), any::<u8>()], 0..40)) {
            prop_assert!(read(&mut &[LEAD, &tail].concat()[..]).ok().is_none_or(|event| event.packed.len() < tail.len()));
        }
    }
}
