//! The arguments that all of `cmd.*` share, and how they shape a command and its result.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::base::pattern::glob_matches;
use crate::base::value::python;
use crate::base::{Error, Map, Result, Value, map, text};
use crate::engine::{Attachment, Ctx, FromArgument, Ignored, OneOrMany, Seconds, args, mismatch};
use crate::host::Host;
use crate::host::accounts::User;
use crate::host::process::{Command, Credentials, Environment, Output, discreetly};

/// Each is set to `C`, so that output does not depend on the host's language.
const LOCALE_VARIABLES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME \
    LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE";

args! {
    /// Command options
    #[derive(Clone)]
    pub struct Options {
        /// The user to run as, with that user's groups and login environment.
        runas: Option<String> = None,
        /// The group to run as.
        group: Option<String> = None,
        /// The shell to use; by default `$SHELL`, or else `/bin/sh`.
        shell: Option<String> = None,
        /// Whether a shell reads the command. On by default, except when another function makes the call.
        pub python_shell: Option<bool> = None,
        /// Environment variables to add, as a map or a list of maps.
        env: Variables = None,
        /// Start from an empty environment.
        clean_env: bool = false,
        /// Render the command and `cwd`, or the script, with this engine: `jinja`.
        pub template: Option<String> = None,
        /// Cut white space from the end of the output.
        rstrip: bool = true,
        /// The umask, in octal.
        umask: Option<String> = None,
        /// The encoding of the output: `utf-8` or `latin-1`.
        output_encoding: Encoding = None,
        /// `quiet` keeps the output from `--stream`, and the command from the log. natron logs output at no level.
        output_loglevel: Value = "debug",
        _log_callback: Ignored = None,
        /// Return empty output.
        hide_output: bool = false,
        /// Stop the command, and all that it started, after this long. That is a failure.
        timeout: Option<Seconds> = None,
        /// Set the `LC_*` variables and `LANGUAGE` to `C`.
        reset_system_locale: bool = true,
        /// Count the job as a success whatever the exit status.
        pub ignore_retcode: bool = false,
        /// The environment that `salt://` files come from.
        pub saltenv: Option<String> = None,
        _use_vt: Ignored = false,
        /// Send standard error to standard output. On by default for `cmd.run`, `cmd.shell` and `cmd.retcode`.
        pub redirect_stderr: Option<bool> = None,
        /// Start the command and do not wait for it. Its output is discarded.
        pub bg: bool = false,
        _password: Ignored = None,
        _encoded_cmd: Ignored = false,
        _windows_codepage: Ignored = 65001,
        /// Folders to put before the others in `PATH`.
        prepend_path: Option<String> = None,
        /// Exit statuses that count as 0.
        success_retcodes: CommaList<i32> = None,
        /// Count the exit status as 0 if standard output holds any of these texts.
        success_stdout: CommaList<String> = None,
        /// Count the exit status as 0 if standard error holds any of these texts.
        success_stderr: CommaList<String> = None,
        /// Leave `\n` in `stdin` as two characters.
        stdin_raw_newlines: bool = false,
    }
}

/// What to start.
pub enum Program {
    ShellLine(String),
    Words(Vec<String>),
}

#[derive(Default)]
pub struct Outcome {
    pub pid: i32,
    /// `None` for a command that was not waited for.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn into_map(self) -> Map {
        map! { "pid" => self.pid, "retcode" => self.retcode, "stdout" => self.stdout, "stderr" => self.stderr }
    }
}

impl From<Outcome> for Value {
    fn from(outcome: Outcome) -> Self {
        outcome.into_map().into()
    }
}

impl Options {
    pub fn shell(&self, host: &Host) -> String {
        given(&self.shell).map_or_else(|| host.default_shell(), str::to_owned)
    }

    pub fn user(&self, cx: &Ctx) -> Result<Option<User>> {
        let (host, of_state) = (cx.host(), cx.scope().runas);
        let Some(name) = given(&self.runas).or(given(&of_state)) else { return Ok(None) };
        let user = host.user(name).ok_or_else(|| Error::execution(format!("User '{name}' is not available")))?;
        if [0, user.uid].contains(&host.own_ids().0) { Ok(Some(user)) } else { Err(needs_root()) }
    }

    /// Runs the program and sets the job's retcode.
    pub fn execute(&self, cx: &Ctx, program: &Program, cwd: Option<PathBuf>, stdin: Option<String>) -> Result<Outcome> {
        check_permitted(cx.opts, program)?;
        let mut command = self.command(cx, program, cwd)?;
        let takes_piped = cx.policy.has_input && cx.is_called_directly();
        if self.bg {
            if command.timeout.is_some() || stdin.is_some() || takes_piped {
                return Err(Error::invocation("a command in the background can have no timeout or stdin"));
            }
            return Ok(Outcome { pid: cx.host().start_detached(&command)?, ..Outcome::default() });
        }
        command.stdin = stdin.map(|text| if self.stdin_raw_newlines { text } else { text.replace("\\n", "\n") }.into());
        if takes_piped {
            command.stdin = Some(Attachment::Input.fetch(cx.upstream)?);
        }
        let is_quiet = self.output_loglevel.as_str().is_some_and(|level| level.eq_ignore_ascii_case("quiet"));
        command.show = (!self.hide_output && !is_quiet).then(|| cx.stream()).flatten();
        let started = cx.host().start(&command)?;
        // A template can cut a secret into pieces that no mask knows.
        let is_unlogged = is_quiet || self.template.is_some();
        let Output { pid, status, stdout, stderr } =
            cx.while_waiting(|| if is_unlogged { discreetly(|| started.finish()) } else { started.finish() })?;
        let mut outcome = match status {
            Some(status) => {
                let (stdout, stderr) = (self.decode(stdout), self.decode(stderr));
                let holds = |text: &str, wanted: &[String]| wanted.iter().any(|part| text.contains(part));
                let is_success = self.success_retcodes.0.contains(&status)
                    || holds(&stdout, &self.success_stdout.0)
                    || holds(&stderr, &self.success_stderr.0);
                let retcode = if is_success { 0 } else { status };
                cx.set_retcode(if self.ignore_retcode { 0 } else { retcode });
                Outcome { pid, retcode: Some(retcode), stdout, stderr }
            }
            None => {
                cx.set_retcode(1);
                let shown = match program {
                    Program::ShellLine(line) => line.clone(),
                    Program::Words(words) => Value::from_iter(words).to_string(),
                };
                let seconds = command.timeout.unwrap_or_default().as_secs_f64();
                let stdout = format!("{shown} : Timed out after {seconds} seconds");
                Outcome { pid, retcode: Some(1), stdout, stderr: String::new() }
            }
        };
        if self.hide_output {
            (outcome.stdout, outcome.stderr) = Default::default();
        }
        Ok(outcome)
    }

    fn command(&self, cx: &Ctx, program: &Program, cwd: Option<PathBuf>) -> Result<Command> {
        let host = cx.host();
        let shell = self.shell(host);
        if (self.shell.is_some() || matches!(program, Program::ShellLine(_))) && !host.is_executable(shell.as_ref()) {
            return Err(Error::execution(format!("The shell {shell} is not available")));
        }
        let user = self.user(cx)?;
        Ok(Command {
            argv: match program {
                Program::ShellLine(line) => [&shell, "-c", line].map(OsString::from).into(),
                Program::Words(words) => words.iter().map(OsString::from).collect(),
            },
            credentials: self.credentials(host, user.as_ref())?,
            umask: self.umask.as_deref().map(parse_umask).transpose()?,
            cwd: Some(working_folder(host, cwd, user.as_ref())?),
            env: self.environment(host, user.as_ref(), &shell)?,
            stdin: None,
            stderr_to_stdout: self.redirect_stderr == Some(true),
            starts_daemons: false,
            must_finish: false,
            show: None,
            timeout: self.timeout.map(|Seconds(span)| span).filter(|span| !span.is_zero()),
        })
    }

    fn credentials(&self, host: &Host, user: Option<&User>) -> Result<Option<Credentials>> {
        let group = given(&self.group)
            .map(|name| host.group(name).ok_or_else(|| Error::execution(format!("Group '{name}' is not available"))))
            .transpose()?;
        if user.is_none() && group.is_none() {
            return Ok(None);
        }
        let (own_uid, own_gid) = host.own_ids();
        let uid = user.map_or(own_uid, |user| user.uid);
        if uid == own_uid && group.as_ref().is_none_or(|group| group.gid == own_gid) {
            return Ok(None);
        }
        if own_uid != 0 {
            return Err(needs_root());
        }
        let user = user.cloned().or_else(|| host.user_by_id(uid));
        let gid = group.map(|group| group.gid).or(user.as_ref().map(|user| user.gid)).unwrap_or(own_gid);
        Ok(Some(Credentials { uid, gid, groups: user.map(|user| host.groups_of(&user)).unwrap_or_default() }))
    }

    fn environment(&self, host: &Host, user: Option<&User>, shell: &str) -> Result<Environment> {
        let mut added = match user {
            Some(user) if host.own_ids().0 == 0 => host.login_environment(user, shell)?,
            _ => Environment::new(),
        };
        added.extend(self.env.0.clone());
        if let Some(user) = user {
            added.insert("USER".into(), user.name.clone().into());
            added.insert("HOME".into(), user.home.clone().into());
        }
        if self.reset_system_locale {
            for name in LOCALE_VARIABLES.split(' ') {
                added.entry(name.into()).or_insert_with(|| "C".into());
            }
        }
        let mut env = if self.clean_env { Environment::new() } else { host.environment() };
        env.remove(OsStr::new("NOTIFY_SOCKET"));
        env.append(&mut added);
        if let Some(folders) = given(&self.prepend_path) {
            let mut path = OsString::from(format!("{folders}:"));
            path.push(env.get(OsStr::new("PATH")).map_or(OsStr::new("/bin:/usr/bin"), |path| path));
            env.insert("PATH".into(), path);
        }
        Ok(env)
    }

    fn decode(&self, bytes: Vec<u8>) -> String {
        let mut text = match self.output_encoding {
            Encoding::Utf8 => text::lossy(bytes),
            Encoding::Latin1 => bytes.into_iter().map(char::from).collect(),
        };
        if self.rstrip {
            text.truncate(text.trim_end_matches(python::is_space).len());
        }
        text
    }
}

fn needs_root() -> Error {
    Error::execution("Only root can run a command as another user or group")
        .hint("log in as root, or set `sudo: true` for this host")
}

/// As in Salt, empty text is the same as none.
fn given(option: &Option<String>) -> Option<&str> {
    option.as_deref().filter(|text| !text.is_empty())
}

fn check_permitted(opts: &Map, program: &Program) -> Result<()> {
    let [denied, allowed] =
        ["cmd_blacklist_glob", "cmd_whitelist_glob"].map(|key| opts.get(key).filter(|v| v.is_truthy()));
    if denied.is_none() && allowed.is_none() {
        return Ok(());
    }
    let line = match program {
        Program::ShellLine(line) => line.clone(),
        Program::Words(words) => words.join(" "),
    };
    let matches = |globs: &Value| {
        globs.as_list().unwrap_or(std::slice::from_ref(globs)).iter().any(|glob| glob_matches(&glob.to_string(), &line))
    };
    if denied.is_some_and(matches) || !allowed.is_none_or(matches) {
        return Err(Error::execution(format!("The shell command \"{line}\" is not permitted")));
    }
    Ok(())
}

fn working_folder(host: &Host, cwd: Option<PathBuf>, user: Option<&User>) -> Result<PathBuf> {
    match cwd.filter(|cwd| !cwd.as_os_str().is_empty()) {
        Some(cwd) if cwd.is_absolute() && host.is_dir(&cwd) => Ok(cwd),
        Some(cwd) => {
            let error =
                Error::execution(format!("Specified cwd '{}' either not absolute or does not exist", cwd.display()));
            Err(if cwd.is_absolute() { error } else { error.hint("a command of several words needs quotes around it") })
        }
        None => {
            let home = user.map(|user| user.home.clone()).or_else(|| host.variable("HOME").map(PathBuf::from));
            let home = home.or_else(|| Some(host.user_by_id(host.own_ids().0)?.home));
            Ok(home.filter(|home| host.is_dir(home) && host.is_readable(home)).unwrap_or_else(|| "/".into()))
        }
    }
}

fn parse_umask(digits: &str) -> Result<u32> {
    match u32::from_str_radix(digits, 8) {
        Ok(0) => Err(Error::execution("Zero umask is not allowed.")),
        Ok(umask) if umask <= 0o777 => Ok(umask),
        _ => Err(Error::execution(format!("Invalid umask: '{digits}'"))),
    }
}

#[derive(Clone)]
struct Variables(Environment);

impl FromArgument for Variables {
    const KIND: &'static str = "map";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        if !value.is_truthy() {
            return Ok(Self(Environment::new()));
        }
        let variables = OneOrMany::<Map>::from_argument(value, None)?.0.into_iter().flatten().map(|(name, value)| {
            let name = name.to_string();
            if name.is_empty() || name.contains('=') {
                return Err(format!("cannot have a variable named '{name}'"));
            }
            Ok((name.into(), if value.is_null() { OsString::new() } else { value.to_string().into() }))
        });
        variables.collect::<Result<_, _>>().map(Self)
    }
}

/// A list, or text with commas between its items.
#[derive(Clone)]
struct CommaList<T>(Vec<T>);

impl<T: FromArgument> FromArgument for CommaList<T> {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let items = match value {
            Value::Null | Value::List(_) => value,
            // An empty item is in any output, and would turn every failure into a success.
            one => String::from_argument(one, spelling)?
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .collect(),
        };
        OneOrMany::from_argument(items, None).map(|OneOrMany(items)| Self(items))
    }
}

#[derive(Clone)]
enum Encoding {
    Utf8,
    Latin1,
}

impl FromArgument for Encoding {
    const KIND: &'static str = "text";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        let name = match &value {
            Value::Null => return Ok(Self::Utf8),
            Value::Str(name) => name,
            other => return Err(mismatch(Self::KIND, other)),
        };
        match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Ok(Self::Utf8),
            "latin1" | "iso88591" => Ok(Self::Latin1),
            _ => Err(format!("can be utf-8 or latin-1 in natron, not {name}")),
        }
    }
}
