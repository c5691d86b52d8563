//! The system's own tools, such as apt-get and useradd. No shell is involved, so a user's text stays one word.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use super::process::{Command, Credentials};
use super::{Host, Observer};
use crate::base::{Error, Result, text};

/// How long a tool that only looks may take, unless it says otherwise.
const TIMEOUT: Duration = Duration::from_secs(300);

/// One call of a tool. It speaks English, and finds its input at end of file unless it is given some.
#[derive(Clone)]
#[must_use]
pub struct Tool {
    command: Command,
    /// The first word that [`Self::operands`] refused.
    refused: Option<OsString>,
    is_binary: bool,
}

pub struct Reply {
    program: String,
    pub pid: i32,
    /// The exit status, or the signal's number negated.
    pub status: i32,
    pub stdout: String,
    /// In place of `stdout`, for a [`Tool::binary`].
    pub bytes: Vec<u8>,
    pub stderr: String,
}

impl Tool {
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { command: Command::new([program]), refused: None, is_binary: false }
            .env("LC_ALL", "C")
            .env("LANGUAGE", "")
    }

    /// Our own words, or a user's text where the tool can only take it as an option's value.
    pub fn args(mut self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.argv.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// An option before all others, where no user's option can take it for its value.
    pub fn first(mut self, option: &str) -> Self {
        self.command.argv.insert(1, option.into());
        self
    }

    pub fn flag(self, flag: &str, wanted: bool) -> Self {
        self.args(wanted.then_some(flag))
    }

    /// An option and its value, if there is one, as two words.
    pub fn option(self, option: &str, value: Option<impl AsRef<OsStr>>) -> Self {
        match value {
            Some(value) => self.args([option]).args([value]),
            None => self,
        }
    }

    /// Names and paths from a user. Unless a `--` came before, one that starts with a dash fails the call.
    pub fn operands(mut self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let options_have_ended = self.command.argv.iter().any(|word| word == "--");
        for word in words {
            let word = word.as_ref().to_owned();
            if !options_have_ended && word.as_encoded_bytes().starts_with(b"-") {
                self.refused.get_or_insert(word.clone());
            }
            self.command.argv.push(word);
        }
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.command.env.insert(name.into(), value.into());
        self
    }

    /// The place for a secret, since anyone can read a process's arguments.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.command.stdin = Some(input.into());
        self
    }

    /// Its output is kept as bytes.
    pub fn binary(self) -> Self {
        Self { is_binary: true, ..self }
    }

    /// With the user's groups and home.
    pub fn run_by(mut self, name: &str) -> Result<Self> {
        let user = Observer.user(name).ok_or_else(|| Error::execution(format!("User '{name}' is not available")))?;
        let credentials = || Credentials { uid: user.uid, gid: user.gid, groups: Observer.groups_of(&user) };
        self.command.credentials = (user.uid != Observer.own_ids().0).then(credentials);
        Ok(self.env("HOME", &user.home).env("USER", name).env("LOGNAME", name))
    }

    /// The same, with what the user's login scripts set, since they may name another install of the tool.
    pub fn run_by_logged_in(mut self, name: &str) -> Result<Self> {
        if let Some(user) = Observer.user(name).filter(|_| Observer.own_ids().0 == 0) {
            let mut variables = Observer.login_environment(&user, "/bin/sh")?;
            variables.retain(|name, _| name != "LC_ALL");
            let folders = variables.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
            let own =
                folders.map(|folder| folder.join(&self.command.argv[0])).find(|file| Observer.is_executable(file));
            own.into_iter().for_each(|program| self.command.argv[0] = program.into());
            self.command.env.extend(variables);
        }
        self.run_by(name)
    }

    /// For what few tools need: a folder, a time limit.
    pub fn with(mut self, change: impl FnOnce(&mut Command)) -> Self {
        change(&mut self.command);
        self
    }

    pub fn words(&self) -> &[OsString] {
        &self.command.argv
    }

    fn run(mut self, time_limit: Option<Duration>) -> Result<Reply> {
        let (host, program) = (Host::FOR_QUERIES, self.command.argv[0].to_string_lossy().into_owned());
        if let Some(word) = self.refused {
            let word = word.display();
            return Err(Error::execution(format!(
                "'{word}' starts with a dash, so {program} would take it for an option"
            )));
        }
        let missing = || Error::absent(format!("{program} is not installed")).hint("install it, or add it to PATH");
        self.command.argv[0] = host.which(&program).ok_or_else(missing)?.into();
        self.command.timeout = self.command.timeout.or(time_limit);
        let output = host.run(&self.command)?;
        let seconds = self.command.timeout.unwrap_or_default().as_secs();
        let status =
            output.status.ok_or_else(|| Error::execution(format!("{program} did not finish in {seconds} seconds")))?;
        let (bytes, stdout) = if self.is_binary { (output.stdout, Vec::new()) } else { (Vec::new(), output.stdout) };
        Ok(Reply {
            program,
            pid: output.pid,
            status,
            stdout: text::lossy(stdout),
            bytes,
            stderr: text::lossy(output.stderr),
        })
    }
}

impl Reply {
    pub fn succeeded(&self) -> bool {
        self.status == 0
    }

    /// What it said of its failure.
    pub fn complaint(&self) -> &str {
        if self.stderr.trim().is_empty() { self.stdout.trim() } else { self.stderr.trim() }
    }

    pub fn checked_bytes(mut self) -> Result<Vec<u8>> {
        let bytes = std::mem::take(&mut self.bytes);
        self.checked().map(|_| bytes)
    }

    /// Its output, or else an error in its own words.
    pub fn checked(self) -> Result<String> {
        if self.succeeded() {
            return Ok(self.stdout);
        }
        Err(Error::execution(format!("{} failed with status {}: {}", self.program, self.status, self.complaint())))
    }
}

impl Observer {
    /// Runs a tool that only looks. An error means that it gave no exit status. Other folders have [`Self::query`].
    pub fn consult(&self, tool: Tool) -> Result<Reply> {
        tool.run(Some(TIMEOUT))
    }

    /// Finds a program in `PATH`, then in the system's usual folders.
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        const USUAL: [&str; 6] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"];
        if name.contains('/') {
            return self.is_executable(name.as_ref()).then(|| name.into());
        }
        let path = Observer.variable("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        folders.chain(USUAL.map(PathBuf::from)).map(|folder| folder.join(name)).find(|file| self.is_executable(file))
    }
}

impl Host {
    /// Runs a tool that changes the host, for as long as it takes. An error means that it gave no exit status.
    pub fn perform(&self, tool: Tool) -> Result<Reply> {
        self.note_program(tool.command.argv[0].as_ref())?;
        tool.run(None)
    }

    /// The same for one that only makes a program follow its files. An undo runs it once they are back.
    pub fn perform_again_on_undo(&self, tool: Tool) -> Result<Reply> {
        self.run_after_undo(&Vec::from_iter(tool.words().iter().map(|word| word.to_string_lossy().into_owned())))?;
        self.without_notes(|| self.perform(tool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_stays_one_word() {
        let words = ["a b", "$(false) `false`; 'x\"", "two\nlines", "-v", "*"];
        let reply = Observer.consult(Tool::new("printf").args(["--", "%s|"]).operands(words)).unwrap();
        assert_eq!(reply.checked().unwrap(), words.join("|") + "|");
    }

    #[test]
    fn a_name_never_becomes_an_option() {
        let error = Observer.consult(Tool::new("ls").operands(["--help"])).err().unwrap();
        assert_eq!(error.to_string(), "'--help' starts with a dash, so ls would take it for an option");
    }

    #[test]
    fn a_failure_speaks_in_the_tools_words() {
        let reply = Observer.consult(Tool::new("sh").args(["-c", "echo why >&2; exit 3"])).unwrap();
        assert_eq!(reply.checked().unwrap_err().to_string(), "sh failed with status 3: why");
    }
}
