//! `test.ping` and `cmd.run` through the plain shell, for a host that cannot run the thin.

use bytes::Bytes;

use super::cancel::Heartbeats;
use super::plan::JobPlan;
use super::raw::{Output, Runner};
use crate::base::job::{Request, Return};
use crate::base::{Cause, Error, ErrorKind, Result, Value, text};
use crate::engine::extensions::Kind;
use crate::engine::{FromArgument, Identity};
use crate::roster::Host;
use crate::ssh::Route;

const FUNCTIONS: [&str; 2] = ["test.ping", "cmd.run"];
/// Only the thin can obey these.
const RESTRICTIONS: [&str; 4] = ["cmd_blacklist_glob", "cmd_whitelist_glob", "disable_modules", "whitelist_modules"];

pub struct Fallback<'a> {
    pub plan: &'a JobPlan,
    pub host: &'a Host,
    pub identity: &'a Identity,
    pub route: &'a Route,
    pub runner: Runner<'a>,
    pub heartbeats: Option<Heartbeats>,
}

impl Fallback<'_> {
    /// `no_thin` is why the thin did not start, so the job has not been sent. It is returned if there is no other way.
    pub async fn run(&self, request: &Request, no_thin: Error) -> Result<Return> {
        if !matches!(no_thin.cause, Some(Cause::NoPayload | Cause::NoPosixShell)) {
            return Err(no_thin);
        }
        let command = self.command(request).map_err(|obstacle| {
            let cure = no_thin.hint.iter().map(String::as_str).chain([&*obstacle]).collect::<Vec<_>>().join("; ");
            no_thin.clone().hint(cure)
        })?;
        let refusal = match no_thin.cause {
            Some(Cause::NoPosixShell) => Some(self.probe().await?.ok_or_else(|| no_thin.clone())?),
            _ => None,
        };
        log::info!("{}: {}; {} uses the plain shell", self.host.id, no_thin.message, request.function);
        let Some(command) = command else { return Ok(Return { value: true.into(), retcode: 0, masked: None }) };
        let (printed, retcode) = match refusal {
            None => self.in_posix_shell(&command).await?,
            Some(refusal) => {
                let (printed, status) = self.in_own_login(&command, true).await?;
                let is_refused = status == 0 && printed == refusal.of(&command);
                (printed, if is_refused { 1 } else { status })
            }
        };
        Ok(Return { value: printed.into(), retcode, masked: None })
    }

    /// `None` for a ping. An error says what needs the thin.
    fn command(&self, request: &Request) -> Result<Option<String>, String> {
        let function = request.function.as_str();
        if !FUNCTIONS.contains(&function) {
            return Err(format!("without the thin, only {} work", FUNCTIONS.join(" and ")));
        }
        let (module, name) = function.split_once('.').unwrap_or_default();
        let needs_thin = |what: &str| Err(format!("{function} would use the plain shell, but {what} needs the thin"));
        if let Some(key) = RESTRICTIONS.iter().find(|key| self.identity.opts.get(**key).is_some_and(Value::is_truthy)) {
            return needs_thin(key);
        }
        for (is_used, what) in [
            (
                self.plan.extensions.modules(Kind::Modules, module).any(|it| it.may_define(name)),
                "the tree's own module",
            ),
            (self.plan.confirm.is_some(), "--confirm"),
            (self.plan.policy.has_input, "piped input"),
            (module == "cmd" && self.host.set_path.is_some(), "set_path"),
            (module == "cmd" && self.host.umask.is_some(), "cmd_umask"),
        ] {
            if is_used {
                return needs_thin(what);
            }
        }
        let mut command = None;
        for argument in &request.arguments {
            let name = argument.name.as_deref();
            if module != "cmd" || command.is_some() || name.is_some_and(|name| name != "cmd") {
                return needs_thin(&name.map_or("a further argument".into(), |name| format!("the argument {name}")));
            }
            if argument.value.as_list().is_some_and(|words| words.len() > 1) {
                return needs_thin("a list of words");
            }
            command = Some(String::from_argument(argument.value.clone(), argument.spelling.clone())?);
        }
        match command {
            None if module == "cmd" => Err("cmd.run needs a command".into()),
            command => Ok(command),
        }
    }

    /// As under the thin, it starts at home, and its two streams are one.
    async fn in_posix_shell(&self, command: &str) -> Result<(String, i32)> {
        let prelude = "exec 2>&1; cd 2>/dev/null || cd /; ";
        let output = self.runner.run_watched(self.host, prelude, command, self.host.sudo, self.heartbeats).await?;
        Ok((text::lossy(output.stdout).trim_end().into(), output.status))
    }

    /// A command line names a command that it does not know. A locked account or a forced command says the same whatever
    /// it is sent, and gives `None`.
    async fn probe(&self) -> Result<Option<Refusal>> {
        let word = format!("natron{}", text::random_hex(4)?);
        match self.in_own_login(&Refusal::command(&word), false).await {
            Ok((printed, _)) => Ok(printed.contains(&word).then_some(Refusal { word, printed })),
            Err(error) if matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Deadline) => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// Many switches hang up after one command.
    async fn in_own_login(&self, command: &str, is_shown: bool) -> Result<(String, i32)> {
        let connection = self.runner.cancel.guard(self.plan.client.connect(self.route)).await?;
        let runner = Runner { connection: &connection, sink: self.runner.sink.filter(|_| is_shown), ..self.runner };
        let running = runner.run(command, Bytes::new(), self.host.tty);
        let output = match is_shown {
            true => running.await,
            false => {
                let late = |_| Err(Error::new(ErrorKind::Deploy, "no answer"));
                tokio::time::timeout(super::sudo::START_TIMEOUT, running).await.unwrap_or_else(late)
            }
        };
        connection.close().await;
        let Output { stdout, stderr, status } = output?;
        Ok((text::lossy([stdout, stderr].concat()).replace("\r\n", "\n").trim_end().into(), status))
    }
}

/// What a host printed for a command that it cannot know. Some exit with 0 all the same.
struct Refusal {
    word: String,
    printed: String,
}

impl Refusal {
    /// A switch takes a single word for a host to connect to.
    fn command(word: &str) -> String {
        format!("{word} probe")
    }

    fn of(&self, command: &str) -> String {
        let first_word = command.split_whitespace().next().unwrap_or_default();
        self.printed.replace(&Self::command(&self.word), command).replace(&self.word, first_word)
    }
}
