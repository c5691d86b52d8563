//! `--confirm`: a host keeps a run only once a new login has worked.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::cancel::{Heartbeats, Interrupt};
use super::outcome::Answer;
use crate::base::job::{Argument, Request, Return};
use crate::base::{Error, ErrorKind, Map, Result, Value};
use crate::engine::undo;

/// How long after its time a host is still tried, to learn how its undo went.
const TIME_TO_REVERT: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const SHORTEST_LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Confirm {
    pub time: Duration,
    /// A command for the host.
    pub check: Option<String>,
}

impl Confirm {
    /// A run that has cut its own connection must not wait for a file for ever.
    pub(super) fn heartbeats(&self) -> Heartbeats {
        ((self.time / 4).clamp(Duration::from_secs(1), Duration::from_secs(10)), 4)
    }

    pub(super) fn login_timeout(&self) -> Duration {
        (self.time / 2).max(SHORTEST_LOGIN_TIMEOUT)
    }

    /// `ask` logs in anew. Its outer error is the connection's.
    pub(super) async fn follow<F: Future<Output = Result<Result<Return>>>>(
        &self,
        jid: &str,
        answer: &mut Answer,
        interrupt: &Interrupt,
        ask: impl Fn(Request) -> F,
    ) {
        let Value::Map(reports) = &mut answer.value else { return };
        let tag = undo::tag("confirm");
        let awaited = reports.get(&*tag).and_then(|it| it.get("changes")?.get(undo::AWAITED)).map(Value::to_string);
        let is_cut_short = reports.values().any(|report| report.get(crate::engine::progress::CUT_SHORT).is_some());
        let (function, arguments, patience) = match awaited {
            Some(jid) => {
                let check = self.check.iter().map(|command| Argument::named("check", command));
                let given = [Argument::positional(jid), Argument::named("timeout", self.time.as_secs_f64())];
                (undo::CONFIRM, given.into_iter().chain(check).collect(), self.time)
            }
            // Half a run is not kept. The host first has to notice the loss.
            None if is_cut_short => (undo::UNDO, undo::arguments(jid, true), self.time * 3),
            None => return,
        };
        reports.shift_remove(&*tag);
        let request = Request { jid: jid.into(), function: function.into(), arguments };
        let (end, mut pause) = (Instant::now() + patience + TIME_TO_REVERT, Duration::from_millis(500));
        let trying = async {
            loop {
                match ask(request.clone()).await {
                    Err(error) if Instant::now() + pause < end => log::info!("The new login has failed: {error}"),
                    outcome => return outcome,
                }
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        };
        let outcome = tokio::select! {
            biased;
            () = interrupt.raised() => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            outcome = trying => outcome,
        };
        let unseen = "the host reverts it by itself; `natron undo --runs` shows whether it has";
        let failed = |error: Error| -> Map { undo::verdict("confirm", Err(error.at("The run is not confirmed"))) };
        let (later, is_kept) = match outcome {
            Ok(Ok(Return { value, retcode, .. })) => (value, retcode == 0 && function == undo::CONFIRM),
            Ok(Err(error)) | Err(error) => (failed(error.hint(unseen)).into(), false),
        };
        undo::append(reports, later);
        if !is_kept && answer.error.is_none() {
            (answer.retcode, answer.error) = (Some(2), Some(Error::new(ErrorKind::Failed, "the run is not confirmed")));
        }
    }
}
