//! Waiting for another state run on this host to end.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::base::{Result, Value};
use crate::engine::Ctx;
use crate::engine::compile::Compiled;
use crate::host::run_lock::RunLock;

/// Long enough for most runs, and short enough that jobs do not pile up behind one that hangs.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

pub fn wait(cx: &Ctx, queue: &Value) -> Result<Compiled<RunLock>> {
    let (host, start) = (cx.host(), Instant::now());
    if let Some(lock) = host.try_run_lock()? {
        return Ok(Ok(lock));
    }
    let time_limit =
        match [Some(queue), cx.opts.get("state_queue")].into_iter().flatten().find(|value| !value.is_null()) {
            // A run that started this one is waiting for it.
            _ if host.run_lock_holder().is_some_and(|holder| host.descends_from(holder)) => Duration::ZERO,
            None => DEFAULT_TIMEOUT,
            Some(queue) if queue.is_truthy() => Duration::MAX,
            Some(_) => Duration::ZERO,
        };
    while start.elapsed() < time_limit {
        host.sleep(POLL)?;
        if let Some(lock) = host.try_run_lock()? {
            return Ok(Ok(lock));
        }
    }
    Ok(Err(vec![describe_other_run(cx)]))
}

/// Salt's sentence, as far as the facts are known. Only a minion keeps records of its jobs.
pub fn describe_other_run(cx: &Ctx) -> String {
    let holder = cx.host().run_lock_holder();
    let cache_dir = cx.opts.get("cachedir").and_then(Value::as_str).map(Path::new);
    let jobs = cache_dir.map(|folder| cx.host().running_jobs(folder)).unwrap_or_default();
    let job = jobs.iter().find(|job| Some(job.pid.cast_unsigned()) == holder);
    let function = job.and_then(|job| job.load.get("fun")).map_or("state.*".into(), Value::to_string);
    let process = holder.map_or("another process".into(), |pid| format!("PID {pid}"));
    let start = job.and_then(|job| {
        let time = jiff::civil::DateTime::strptime("%Y%m%d%H%M%S%6f", &job.jid).ok()?;
        Some(format!(" and was started at {} with jid {}", time.strftime("%Y, %b %d %H:%M:%S.%6f"), job.jid))
    });
    format!("The function \"{function}\" is running as {process}{}", start.unwrap_or_default())
}
