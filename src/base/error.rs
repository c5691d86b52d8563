//! The one error type: a stable kind, a message for people, and perhaps the cure.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One pointer, so that each `?` takes few instructions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    pub cause: Option<Cause>,
}

/// What code needs to know of an error beyond its kind, so that nothing has to read its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The arguments do not fit the parameters of the function that was called.
    WrongArguments,
    /// A template used a name or an attribute that does not exist.
    Undefined,
    /// A YAML document is wrong at this line.
    YamlLine(usize),
    /// A program failed, and the message ends with what it printed.
    ToolFailed,
    /// The host has confirmed that it does nothing more for the job.
    WorkStopped,
    /// A file, a program or an account does not exist, and a package might bring it.
    Absent,
    /// natron has no payload for the host's system.
    NoPayload,
    /// The login did not run `/bin/sh`.
    NoPosixShell,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The names appear in `--out=jsonl`, so they never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum ErrorKind { $($(#[$doc])* $variant,)* }

        impl ErrorKind {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

kinds! {
    /// The command line is wrong.
    Usage = "usage",
    /// A roster, configuration or other input file is wrong.
    Config = "config",
    /// The target names no host, or a host that does not exist.
    NoMatch = "no_match",
    /// A feature of Salt's or OpenSSH's that natron lacks.
    Unsupported = "unsupported",
    /// A local file or process could not be used.
    Io = "io",
    /// No such name, no route, or the connection was refused.
    Unreachable = "unreachable",
    /// Something accepted the connection, but no SSH session came of it in time.
    Handshake = "handshake",
    HostKeyUnknown = "host_key_unknown",
    HostKeyChanged = "host_key_changed",
    HostKeyRevoked = "host_key_revoked",
    LoginRefused = "login_refused",
    ConnectionLost = "connection_lost",
    Sudo = "sudo",
    PreFlight = "pre_flight",
    /// The payload could not be placed or started.
    Deploy = "deploy",
    /// Bootstrap would have to replace something that it did not make.
    Conflict = "conflict",
    /// A new minion could not reach a master, or was not let in.
    SignIn = "sign_in",
    /// The peer sent something that makes no sense.
    Protocol = "protocol",
    OutputTooLarge = "output_too_large",
    Deadline = "deadline",
    Interrupted = "interrupted",
    /// The host was left out, because the run stopped before its turn.
    Skipped = "skipped",
    /// Read-only mode did not let it run.
    ReadOnly = "read_only",
    UnknownFunction = "unknown_function",
    InvalidArguments = "invalid_arguments",
    /// The function could not do its work.
    Execution = "execution",
    /// The function or command ran and reported failure.
    Failed = "failed",
}

impl Error {
    #[inline(never)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Details { kind, message: message.into(), hint: None, cause: None }.into()
    }

    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn protocol(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Protocol, message)
    }

    pub fn invocation(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArguments, message)
    }

    pub fn execution(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Execution, message)
    }

    /// See [`Cause::Absent`].
    pub fn absent(message: impl Into<String>) -> Self {
        Self::execution(message).because(Cause::Absent)
    }

    pub fn withheld(what: &str) -> Self {
        Self::new(ErrorKind::ReadOnly, format!("read-only mode does not run {what}"))
    }

    pub fn of_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::execution(format!("internal error: {}", message.unwrap_or("unknown cause")))
            .hint("this is a bug in natron; please report it")
    }

    #[must_use]
    pub fn hint(mut self, cure: impl Into<String>) -> Self {
        self.hint = Some(cure.into());
        self
    }

    #[must_use]
    pub fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    #[must_use]
    pub fn because(mut self, cause: Cause) -> Self {
        self.cause = Some(cause);
        self
    }

    /// Keeps its kind and its hint.
    #[must_use]
    pub fn reworded(mut self, wording: impl FnOnce(&str) -> String) -> Self {
        self.message = wording(&self.message);
        // Whoever rewords it made the call, so the arguments were not the job's own.
        self.cause.take_if(|cause| *cause == Cause::WrongArguments);
        self
    }

    pub fn into_details(self) -> Details {
        *self.0
    }

    /// Says where it happened: a file and line, a host, a step.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        self.reworded(|message| format!("{place}: {message}"))
    }
}

impl From<Details> for Error {
    fn from(details: Details) -> Self {
        Self(details.into())
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

/// Turns a failed system call into an [`Error`] that says what was being done.
pub trait Context<T> {
    fn context<S: Display>(self, doing: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Context<T> for Result<T, E> {
    fn context<S: Display>(self, doing: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|cause| of_system(&cause.into()).at(doing()))
    }
}

fn of_system(cause: &std::io::Error) -> Error {
    let mut error = Error::new(ErrorKind::Io, os_error(cause));
    error.cause = (cause.kind() == std::io::ErrorKind::NotFound).then_some(Cause::Absent);
    error
}

/// The system's wording for an error, without Rust's "(os error N)".
pub fn os_error(error: &std::io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error ").next().unwrap_or_default().to_owned()
}
