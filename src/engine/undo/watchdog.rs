//! The process that reverts a run unless it is confirmed in time. It needs no controller and no connection.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::job::Request;
use crate::base::{Error, Result, map};
use crate::engine::{Ctx, Identity, JobPolicy};
use crate::host::Host;
use crate::host::journal::Journal;
use crate::host::journal::confirmation::{is_awaited, is_watched};
use crate::host::process::{self, Command};

pub const FLAG: &str = "--await-confirmation";
const START_TIMEOUT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(10);
const SLOW_POLL: Duration = Duration::from_millis(200);

/// Returns once it is there, since the first state may be the one that cuts the connection.
pub fn start(cx: &Ctx, journal: &Journal, time: Duration) -> Result<()> {
    let (host, store) = (cx.host(), super::store(cx)?);
    if is_watched(&journal.path) {
        return Ok(());
    }
    // The file of a thin may have been wiped already.
    let own = PathBuf::from(format!("/proc/{}/exe", host.own_pid()));
    let cache = store.folder.parent().unwrap_or(&store.folder);
    let words: [OsString; 6] = [
        own.into(),
        FLAG.into(),
        journal.path.clone().into(),
        time.as_secs_f64().to_string().into(),
        cache.into(),
        cx.id.into(),
    ];
    // Otherwise it would end with the login, or with the minion's service.
    let has_systemd = host.runs_systemd() && host.own_ids().0 == 0;
    let in_scope = host.which("systemd-run").filter(|_| has_systemd);
    let in_scope = in_scope.map(|program| vec![program.into(), "--scope".into(), "--quiet".into(), "--".into()]);
    for launcher in in_scope.into_iter().chain([Vec::new()]) {
        let command = Command { cwd: Some("/".into()), ..Command::new([&launcher[..], &words].concat()) };
        // A shell that ends at once, so that the watchdog is not among the processes that a stop of the job ends.
        let detaching = ["/bin/sh", "-c", r#""$@" </dev/null >/dev/null 2>&1 &"#, "sh"].map(OsString::from);
        host.run(&Command { argv: [&detaching[..], &command.argv].concat(), starts_daemons: true, ..command })?;
        let started = Instant::now();
        while started.elapsed() < START_TIMEOUT {
            if is_watched(&journal.path) {
                // A reboot is what people try when they are locked out. It also empties /tmp.
                let outlasts_boot = has_systemd && !journal.path.starts_with("/tmp");
                return if outlasts_boot {
                    host.await_confirmation_at_boot(&journal.path, &words[1..])
                } else {
                    Ok(())
                };
            }
            host.sleep(POLL)?;
        }
    }
    Err(Error::execution("the process that would revert this run has not started, so nothing was changed"))
}

/// `words` follow the [`FLAG`]. Returns the job that reverts the run, if its time has passed.
pub fn wait(host: &Host, words: &[OsString]) -> Result<Option<(Request, Identity)>> {
    let by_hand = || Error::usage("this is started by natron, not by hand");
    let [path, time, cache, id] = words else { return Err(by_hand()) };
    let time =
        time.to_str().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok()).ok_or_else(by_hand)?;
    let path = Path::new(path);
    process::leave_session();
    // It stays watched until this process ends.
    std::mem::forget(host.await_confirmation(path)?);
    // The run holds its journal until it has ended, in whatever way.
    let jid = Journal::open(host, path)?.contents.jid;
    let ended = Instant::now();
    while ended.elapsed() < time && is_awaited(path) {
        host.sleep(SLOW_POLL)?;
    }
    let arguments = super::arguments(&jid, true);
    let identity = Identity {
        id: id.to_string_lossy().into(),
        opts: map! { "cachedir" => &*cache.to_string_lossy() },
        policy: JobPolicy { has_no_pillar: true, ..JobPolicy::default() },
        ..Identity::default()
    };
    Ok(is_awaited(path).then(|| (Request { jid, function: super::UNDO.into(), arguments }, identity)))
}
