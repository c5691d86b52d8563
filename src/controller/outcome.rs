//! Gives each way a host can end the value and exit status that salt-ssh gives it.

use super::raw::Output;
use crate::base::job::{HostResult, Return};
use crate::base::secrets::Secrets;
use crate::base::{Cause, Error, ErrorKind, Map, Value, json, map, text};
use crate::engine::progress::RunProgress;
use crate::engine::runtime;
use crate::engine::verdict::{self, Judged, Verdict};

const SOME_HOST_FAILED: u8 = 20;
/// salt-ssh passes these on, whoever returned them.
const PASSED_ON: [u8; 7] = [10, 11, 12, 13, 14, 70, 73];
/// Bounds on the search for JSON in a raw command's output.
const PARSED_MAX_BYTES: usize = 16 << 20;
const PARSED_MAX_TRIES: usize = 200;

/// A [`HostResult`] without its host and time.
pub struct Answer {
    pub value: Value,
    pub retcode: Option<i32>,
    pub error: Option<Error>,
    pub masked: Option<Value>,
}

impl Answer {
    pub fn of(value: Value, retcode: i32) -> Self {
        Self { value, retcode: Some(retcode), error: None, masked: None }
    }

    pub fn of_function(function: &str, outcome: Result<Return, Error>) -> Self {
        match outcome {
            Ok(Return { value, retcode, masked }) => {
                let error = (retcode != 0)
                    .then(|| Error::new(ErrorKind::Failed, format!("{function} returned status {retcode}")));
                Self { value, retcode: Some(retcode), error, masked }
            }
            Err(error) => {
                let retcode = if error.kind == ErrorKind::UnknownFunction { 255 } else { 1 };
                let misused = error.cause == Some(Cause::WrongArguments);
                let usage = misused.then(|| runtime::doc(function)).flatten().unwrap_or_default();
                let value = failure(usage, error.message.clone(), retcode, Value::Null).into();
                Self { value, retcode: Some(retcode), error: Some(error), masked: None }
            }
        }
    }

    /// A command that ran without the thin. If it failed, that is an error of `kind`.
    pub fn of_command(output: Output, kind: ErrorKind, name: &str) -> Self {
        let stdout = text::lossy(output.stdout);
        let stderr = text::lossy(output.stderr).lines().collect::<Vec<_>>().join("\n");
        let parsed = first_json(&stdout).unwrap_or_default();
        let mut value = failure(stdout, stderr, output.status, parsed);
        let error =
            (output.status != 0).then(|| Error::new(kind, format!("{name} exited with status {}", output.status)));
        if error.is_none() {
            value.shift_remove("_error");
        }
        Self { value: value.into(), retcode: Some(output.status), error, masked: None }
    }

    /// A host that never gave an answer of its own.
    pub fn of_error(error: Error) -> Self {
        let shaped = |stdout, stderr, retcode| Value::Map(failure(stdout, stderr, retcode, Value::Null));
        let value = match error.kind {
            ErrorKind::Unreachable | ErrorKind::LoginRefused => error.message.as_str().into(),
            ErrorKind::HostKeyUnknown => shaped(error.to_string(), String::new(), 254),
            ErrorKind::HostKeyChanged | ErrorKind::HostKeyRevoked => shaped(String::new(), error.to_string(), 255),
            ErrorKind::Handshake | ErrorKind::ConnectionLost => shaped(String::new(), error.message.clone(), 255),
            _ => shaped(String::new(), error.message.clone(), 1),
        };
        Self { value, retcode: None, error: Some(error), masked: None }
    }

    /// Gives a state run that ended without its result the reports that the host had sent.
    pub fn with_progress(self, progress: &RunProgress) -> Self {
        let error = self.error.as_ref().filter(|error| error.kind != ErrorKind::Failed);
        let results = error.and_then(|error| progress.results(&error.message, error.cause == Some(Cause::WorkStopped)));
        Self { value: results.unwrap_or(self.value), ..self }
    }

    /// Hides secrets that the host did not know for such.
    pub fn without(mut self, secrets: &Secrets) -> Self {
        if !secrets.is_empty() {
            let masker = secrets.masker();
            masker.value(self.masked.as_mut().unwrap_or(&mut self.value));
            self.error = self.error.map(|error| masker.error(error));
        }
        self
    }

    pub fn for_host(self, id: &str, seconds: f64) -> HostResult {
        HostResult {
            id: id.to_owned(),
            value: self.value,
            retcode: self.retcode,
            error: self.error,
            seconds,
            masked: self.masked,
        }
    }
}

/// What a run came to on one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostStatus {
    /// Of a job that runs no states.
    Succeeded,
    Unchanged,
    Changed,
    WouldChange,
    /// Read-only mode could not judge some state.
    NotKnown,
    Failed,
    Skipped,
    Unreachable,
}

impl HostStatus {
    pub fn of(result: &HostResult, states: &[Judged], is_dry_run: bool) -> Self {
        use ErrorKind as Kind;
        let has = |wanted| verdict::count(states, wanted) > 0;
        match result.error.as_ref().map(|error| error.kind) {
            Some(Kind::Skipped) => Self::Skipped,
            Some(Kind::Unreachable | Kind::LoginRefused | Kind::Handshake) => Self::Unreachable,
            Some(Kind::HostKeyUnknown | Kind::HostKeyChanged | Kind::HostKeyRevoked) => Self::Unreachable,
            Some(_) => Self::Failed,
            None if has(Verdict::Failed) => Self::Failed,
            None if has(Verdict::Changed) && !is_dry_run => Self::Changed,
            None if has(Verdict::Drifted) || has(Verdict::Changed) => Self::WouldChange,
            None if has(Verdict::NotKnown) => Self::NotKnown,
            None if states.is_empty() => Self::Succeeded,
            None => Self::Unchanged,
        }
    }

    /// These are in the history's files, so they never change.
    pub fn name(self) -> &'static str {
        ["succeeded", "unchanged", "changed", "would change", "not known", "failed", "skipped", "unreachable"]
            [self as usize]
    }

    /// Whether the host was not, or may not be, as its states say.
    pub fn is_drift(self) -> bool {
        matches!(self, Self::Changed | Self::WouldChange | Self::NotKnown)
    }
}

/// A run's exit status is the highest of its hosts'.
pub fn exit_status(result: &HostResult) -> u8 {
    let passed_on = result.retcode.and_then(|code| u8::try_from(code).ok()).filter(|code| PASSED_ON.contains(code));
    if result.error.is_none() { 0 } else { passed_on.unwrap_or(SOME_HOST_FAILED) }
}

fn failure(stdout: String, stderr: String, retcode: i32, parsed: Value) -> Map {
    map! {
        "stdout" => stdout,
        "stderr" => stderr,
        "retcode" => retcode,
        "parsed" => parsed,
        "_error" => "The command resulted in a non-zero exit code",
    }
}

/// The first JSON object or array in `text`, which may have other text around it.
fn first_json(text: &str) -> Option<Value> {
    if text.len() > PARSED_MAX_BYTES {
        return None;
    }
    memchr::memchr2_iter(b'{', b'[', text.as_bytes())
        .take(PARSED_MAX_TRIES)
        .find_map(|start| json::parse_start(&text[start..]))
}
