//! `test.ping` and `cmd.run` through the plain shell, for a host that cannot run the thin.

use bytes::Bytes;

use super::cancel::Heartbeats;
use super::plan::JobPlan;
use super::raw::{Output, Runner};
use super::stream::OutputSink;
use super::sudo::START_TIMEOUT;
use crate::base::job::{Request, Return};
use crate::base::{Cause, Error, ErrorKind, Result, Value, text};
use crate::engine::extensions::Kind;
use crate::engine::{FromArgument, Identity};
use crate::roster::Host;
use crate::ssh::Route;

const FUNCTIONS: [&str; 2] = ["test.ping", "cmd.run"];
/// Each changes nothing. They are for Windows and restricted shells; Cisco, Juniper and Arista; Huawei and HPE; MikroTik; Fortinet.
const QUERIES: [&str; 5] =
    ["echo natron", "show version", "display version", "/system identity print", "get system status"];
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
        let has_posix_shell = no_thin.cause == Some(Cause::NoPayload);
        let command = self.command(request, has_posix_shell).map_err(|obstacle| {
            let cure = no_thin.hint.iter().map(String::as_str).chain([&*obstacle]).collect::<Vec<_>>().join("; ");
            no_thin.clone().hint(cure)
        })?;
        log::info!("{}: {}; {} tries the plain shell", self.host.id, no_thin.message, request.function);
        let answer = |(printed, retcode): (String, i32)| Return { value: printed.into(), retcode, masked: None };
        let pong = Return { value: true.into(), retcode: 0, masked: None };
        if has_posix_shell {
            return match command {
                Some(command) => self.in_posix_shell(&command).await.map(answer),
                None => Ok(pong),
            };
        }
        let Some(refusal) = self.learn_refusal().await? else { return Err(no_thin) };
        let Some(command) = command else {
            return if self.runs_any_query(&refusal).await? { Ok(pong) } else { Err(no_thin) };
        };
        let (printed, status) = self.in_own_login(&command, self.runner.sink).await?;
        let status = if status == 0 && refusal.fits(&command, &printed) { 1 } else { status };
        Ok(answer((printed, status)))
    }

    /// `None` for a ping. An error says what needs the thin.
    fn command(&self, request: &Request, has_posix_shell: bool) -> Result<Option<String>, String> {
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
            // A switch that has not run their scripts exits with 0 all the same.
            (!has_posix_shell && self.plan.deploy_key && self.host.login.password.is_some(), "--key-deploy"),
            (!has_posix_shell && self.host.pre_flight.is_some(), "ssh_pre_flight"),
            (!has_posix_shell && self.host.pre_hook.is_some(), "ssh_pre_hook"),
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

    /// As under the thin, it starts at home, its two streams are one, and a service account gets a shell.
    async fn in_posix_shell(&self, command: &str) -> Result<(String, i32)> {
        let prelude = "exec 2>&1; cd 2>/dev/null || cd /; case $SHELL in */nologin | */false) SHELL=/bin/sh ;; esac; ";
        let output = self.runner.run_watched(self.host, prelude, command, self.host.sudo, self.heartbeats).await?;
        Ok((text::lossy([output.stdout, output.stderr].concat()).trim_end().into(), output.status))
    }

    /// A command line names a command that it does not know. A locked account or a forced command says the same whatever
    /// it is sent, and gives `None`.
    async fn learn_refusal(&self) -> Result<Option<Refusal>> {
        let word = format!("natron{}", text::random_hex(4)?);
        let printed = self.probe(&Refusal::command(&word)).await?.map(|(printed, _)| printed);
        Ok(printed.filter(|printed| printed.contains(&word)).map(|printed| Refusal { word, printed }))
    }

    /// An account may also refuse every command by its name.
    async fn runs_any_query(&self, refusal: &Refusal) -> Result<bool> {
        for query in QUERIES {
            if let Some((printed, 0)) = self.probe(query).await?
                && !printed.is_empty()
                && !refusal.fits(query, &printed)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the host gives no answer.
    async fn probe(&self, command: &str) -> Result<Option<(String, i32)>> {
        match tokio::time::timeout(START_TIMEOUT, self.in_own_login(command, None)).await {
            Ok(Err(error)) if matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Deadline) => Err(error),
            answer => Ok(answer.ok().and_then(Result::ok)),
        }
    }

    /// Many switches hang up after one command.
    async fn in_own_login(&self, command: &str, sink: Option<&OutputSink>) -> Result<(String, i32)> {
        let connection = self.runner.cancel.guard(self.plan.client.connect(self.route)).await?;
        let runner = Runner { connection: &connection, sink, ..self.runner };
        let output = runner.run(command, Bytes::new(), self.host.tty).await;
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

    /// Whether `printed` refuses `command` in the same way. Times and process ids may differ.
    fn fits(&self, command: &str, printed: &str) -> bool {
        if self.printed.contains(&Self::command(&self.word)) {
            return printed.contains(command.trim());
        }
        let expected = self.printed.replace(&self.word, command.split_whitespace().next().unwrap_or_default());
        let without_digits = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        without_digits(&expected) == without_digits(printed)
    }
}
