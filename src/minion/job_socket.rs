//! Takes the calls of jobs' processes. Each is a connection of its own, so a job carries on with the next daemon.

use std::os::unix::net as blocking;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use tokio::net::UnixListener;

use super::job_calls::{Call, Caller, PROTOCOL, SOCKET, with_path};
use super::state::Minion;
use super::{delivery, files, requests};
use crate::base::daemon::release_memory;
use crate::base::{Context, Error, Result};

/// Only the daemon's user can enter the folder.
pub fn listen(cache_dir: &Path) -> Result<blocking::UnixListener> {
    let path = files::folder(cache_dir).join(SOCKET);
    let _ = std::fs::remove_file(&path);
    with_path(cache_dir, blocking::UnixListener::bind).context(|| format!("cannot listen on {}", path.display()))
}

/// Takes calls on `listener` from now on.
pub fn open(minion: &Rc<Minion>, listener: blocking::UnixListener) -> Result<()> {
    let listener = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener));
    let task = tokio::task::spawn_local(serve(minion.clone(), listener.context(|| "cannot listen for jobs")?));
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

async fn serve(minion: Rc<Minion>, listener: UnixListener) {
    loop {
        match listener.accept().await.context(|| "cannot take a job's call") {
            Ok((stream, _)) => drop(tokio::task::spawn_local(attend(minion.clone(), Caller(stream)))),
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
