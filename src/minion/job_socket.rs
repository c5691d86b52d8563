//! Takes the calls of jobs' processes. Each is a connection of its own, so a job carries on with the next daemon.

use std::os::unix::net as blocking;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use tokio::net::UnixListener;

use super::job_calls::{Call, Caller, PROTOCOL, SOCKET};
use super::state::Minion;
use super::{delivery, files, requests, table_socket};
use crate::base::daemon::release_memory;
use crate::base::{Context, Error, Result};
use crate::host::minion_socket;

/// For jobs' calls, and for [`table_socket`].
pub type Listeners = [blocking::UnixListener; 2];

/// Only the daemon's user can enter the folder.
pub fn listen(cache_dir: &Path) -> Result<Listeners> {
    let bind = |name: &str| {
        let path = files::folder(cache_dir).join(name);
        let _ = std::fs::remove_file(&path);
        let listener = minion_socket::with_path(cache_dir, name, blocking::UnixListener::bind);
        listener.context(|| format!("cannot listen on {}", path.display()))
    };
    Ok([bind(SOCKET)?, bind(minion_socket::NAME)?])
}

/// Takes calls on `listeners` from now on.
pub fn open(minion: &Rc<Minion>, listeners: Listeners) -> Result<()> {
    let [jobs, tables] = listeners.map(|listener| {
        let listener = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener));
        listener.context(|| "cannot listen for jobs")
    });
    let task = tokio::task::spawn_local(serve(minion.clone(), jobs?, tables?));
    minion.job_socket_task.replace(Some(task)).iter().for_each(|earlier| earlier.abort());
    Ok(())
}

/// People clear a minion's cache while it runs, and that takes the socket along.
pub fn restore(minion: &Rc<Minion>) {
    let cache_dir = &minion.config.cache_dir;
    if !files::folder(cache_dir).join(SOCKET).exists() {
        match files::prepare(cache_dir).and_then(|()| open(minion, listen(cache_dir)?)) {
            Ok(()) => minion.masters.write_status(),
            Err(error) => log::error!("{error}"),
        }
    }
}

async fn serve(minion: Rc<Minion>, jobs: UnixListener, tables: UnixListener) {
    loop {
        let (accepted, is_job) = tokio::select! {
            accepted = jobs.accept() => (accepted, true),
            accepted = tables.accept() => (accepted, false),
        };
        match accepted.context(|| "cannot take a job's call") {
            Ok((stream, _)) if is_job => drop(tokio::task::spawn_local(attend(minion.clone(), Caller(stream)))),
            Ok((stream, _)) => drop(tokio::task::spawn_local(table_socket::attend(minion.clone(), stream))),
            Err(error) => {
                log::error!("{error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn attend(minion: Rc<Minion>, mut caller: Caller) {
    let outcome = match caller.receive().await {
        Ok(Call::Ask { protocol: PROTOCOL, master, request }) => {
            let outcome = requests::answer(&minion, &master, request, &mut caller).await;
            release_memory();
            return outcome.unwrap_or_else(|error| log::info!("{error}"));
        }
        Ok(Call::Ask { .. }) => Err(Error::protocol("it comes from another version of natron")),
        Ok(Call::Finished { jid, unsaved: Some(encoded) }) => {
            crate::pki::check_id(&jid).map(|()| delivery::carry(&minion, jid, encoded))
        }
        Ok(Call::Finished { .. }) => Ok(()),
        Err(error) => Err(error),
    };
    outcome.unwrap_or_else(|error| log::warn!("Refused a job's call: {error}"));
    // Even a call that we cannot read may say that there is a return.
    delivery::collect(&minion);
}
