//! Whether the host can reach a master, and whether its minion has been let in.

use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use super::processes;
use super::record::Record;
use super::steps::{Address, endpoint};
use crate::base::{Error, ErrorKind, Result, text};
use crate::host::Observer;
use crate::minion::status::{self, Master, State, Status};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);
/// Asking the service manager takes a process, so it is done less often.
const LIFE_CHECK: Duration = Duration::from_secs(2);

/// Fails unless some master can be reached. Returns why each of the others cannot.
pub fn probe(masters: &[Address]) -> Result<Vec<String>> {
    let faults: Vec<String> = std::thread::scope(|scope| {
        let tries: Vec<_> = masters.iter().map(|master| scope.spawn(|| reach(master))).collect();
        tries.into_iter().filter_map(|attempt| attempt.join().ok()?.err()).collect()
    });
    if faults.len() == masters.len() {
        return Err(Error::new(
            ErrorKind::SignIn,
            format!("the host cannot reach the master at {}", faults.join("; nor at ")),
        )
        .hint("check --master, that the master runs and listens there, and the firewalls; nothing was changed"));
    }
    Ok(faults.iter().map(|fault| format!("the host cannot reach the master at {fault}")).collect())
}

fn reach(master: &Address) -> Result<(), String> {
    let addresses = master.host.parse().map_or_else(|_| Observer.resolve(&master.host, false), |address| vec![address]);
    master.ports.iter().try_for_each(|&port| {
        let mut cause = "the name does not resolve".to_owned();
        for address in addresses.iter().map(|address| SocketAddr::new(*address, port)) {
            cause = match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
                Ok(_) => return Ok(()),
                Err(error) if address.ip().to_string() == master.host => text::os_error(&error),
                Err(error) => format!("{} ({})", text::os_error(&error), address.ip()),
            };
        }
        Err(format!("{}: {cause}", endpoint(&master.host, port)))
    })
}

/// The status of the minion that runs now.
pub fn live_status(record: &Record) -> Option<Status> {
    let is_ours = |status: &Status| processes::words_of(status.pid).first().map(Path::new) == Some(&record.program);
    status::read(&record.cache_dir).ok().flatten().filter(is_ours)
}

/// Whether a master has answered with a no, which waiting will not change.
pub fn has_said_no(master: &Master) -> bool {
    matches!(master.state, State::Pending | State::Rejected | State::Refused)
}

/// Returns the master that the minion has signed in to.
pub fn wait(record: &Record, reachable: usize, time_limit: Duration) -> Result<String> {
    let (start, mut last_check) = (Instant::now(), Instant::now());
    loop {
        let masters = live_status(record).map(|status| status.masters).unwrap_or_default();
        if let Some(master) = masters.iter().find(|master| master.state == State::Connected) {
            return Ok(place(master));
        }
        if masters.iter().filter(|master| has_said_no(master)).count() >= reachable {
            return Err(failure(format!("the minion was not let in: {}", describe(&masters)))
                .hint("-c must name the configuration of the master that --master names"));
        }
        if start.elapsed() > time_limit {
            return Err(failure(format!("the minion did not sign in within {time_limit:?}: {}", describe(&masters)))
                .hint("look at the master's log; --sign-in-timeout gives a busy master longer"));
        }
        if masters.is_empty() && last_check.elapsed() > LIFE_CHECK {
            if !record.service().is_running() {
                let said = record.service().last_output().unwrap_or_else(|| "it gave no reason".into());
                return Err(failure(format!("the minion stopped after its start: {}", said.trim())));
            }
            last_check = Instant::now();
        }
        std::thread::sleep(PAUSE);
    }
}

/// For a minion that listens to all its masters at once.
pub fn wait_for_all(record: &Record, time_limit: Duration) -> Result<()> {
    let start = Instant::now();
    loop {
        let (connected, others): (Vec<_>, Vec<_>) = (live_status(record).into_iter().flat_map(|status| status.masters))
            .partition(|master| master.state == State::Connected);
        if others.is_empty() && !connected.is_empty() {
            return Ok(());
        }
        if start.elapsed() > time_limit {
            return Err(failure(describe(&others)));
        }
        std::thread::sleep(PAUSE);
    }
}

fn describe(masters: &[Master]) -> String {
    let one = |master: &Master| format!("{}: {}", place(master), master.error.as_deref().unwrap_or("no answer"));
    if masters.is_empty() {
        "it wrote no status".into()
    } else {
        masters.iter().map(one).collect::<Vec<_>>().join("; ")
    }
}

fn place(master: &Master) -> String {
    endpoint(master.address.as_deref().unwrap_or(&master.name), master.port)
}

fn failure(message: String) -> Error {
    Error::new(ErrorKind::SignIn, message)
}
