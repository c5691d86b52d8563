//! `cmd.*`: run commands.

mod options;
mod script;

use std::path::PathBuf;

pub use self::options::Options;
use self::options::{Outcome, Program};
pub use self::script::{Script, script};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, FromArgument, OneOrMany, functions};

functions! {
    pub struct Call {
        /// The command line, or a list of words.
        pub cmd: CommandLine,
        /// The folder to run in; by default the user's home.
        pub cwd: Option<PathBuf> = None,
        /// Text for standard input, in which `\n` stands for a new line.
        pub stdin: Option<String> = None,
        pub options: Options,
    }

    /// Run a command and return its output, standard error included.
    ///
    /// Example:
    ///
    ///     natron ssh '*' cmd.run 'df -h /'
    ///     natron ssh 'web*' cmd.run 'make install' cwd=/srv/app runas=deploy
    struct Run as "cmd.run" => run {
        call: Call,
        /// Make a failure an error, with the output as its message.
        raise_err: bool = false,
    }

    /// Run a command in a shell and return its output, standard error included.
    struct Shell as "cmd.shell" => shell { run: Run }

    /// Run a command and return its `pid`, `retcode`, `stdout` and `stderr`.
    ///
    /// Example:
    ///
    ///     natron ssh '*' cmd.run_all 'nginx -t'
    struct RunAll as "cmd.run_all" => run_all { call: Call }

    /// Run a command and return its standard output.
    struct RunStdout as "cmd.run_stdout" => run_stdout { call: Call }

    /// Run a command and return its standard error.
    struct RunStderr as "cmd.run_stderr" => run_stderr { call: Call }

    /// Run a command and return its exit status.
    struct Retcode as "cmd.retcode" => retcode { call: Call }

    /// Start a command that outlives the job, and return its `pid`.
    struct RunBg as "cmd.run_bg" => run_bg {
        /// The command line, or a list of words.
        cmd: CommandLine,
        /// The folder to run in; by default the user's home.
        cwd: Option<PathBuf> = None,
        options: Options,
    }

    /// Return the path of a program, or `None`.
    struct Which as "cmd.which", Reads => which {
        /// The program's name.
        cmd: String,
    }

    /// Return the path of the first of several programs that is installed, or `None`.
    struct WhichBin as "cmd.which_bin", Reads => which_bin {
        /// The programs' names.
        cmds: OneOrMany<String>,
    }

    /// Tell whether a program is installed.
    struct HasExec as "cmd.has_exec", Reads => has_exec {
        /// The program's name.
        cmd: String,
    }

    /// List the shells in `/etc/shells`.
    struct Shells as "cmd.shells", Reads => shells {}
}

#[derive(Clone)]
pub enum CommandLine {
    Text(String),
    Words(Vec<String>),
}

impl FromArgument for CommandLine {
    const KIND: &'static str = String::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        match value {
            // The shell's `[ -f x ]` and `[[ -f x ]]` read as YAML lists of one item.
            Value::List(ref items)
                if items.len() > 1 || !spelling.as_ref().is_some_and(|typed| typed.contains("[ ")) =>
            {
                OneOrMany::from_argument(value, None).map(|OneOrMany(words)| Self::Words(words))
            }
            other => String::from_argument(other, spelling).map(Self::Text),
        }
    }
}

/// Splits text as a shell would, but expands nothing and knows no comments.
pub fn split_words(text: &str) -> Result<Vec<String>> {
    // The splitter drops what follows a `#`, so a character that no argument can hold stands in for it.
    let words = shlex::split(&text.replace('#', "\0")).filter(|_| !text.contains('\0'));
    let words = words.ok_or_else(|| Error::execution("No closing quotation"))?;
    Ok(words.iter().map(|word| word.replace('\0', "#")).collect())
}

impl Call {
    pub fn execute(mut self, cx: &Ctx) -> Result<Outcome> {
        if let Some(engine) = &self.options.template {
            let saltenv = self.options.saltenv.clone().unwrap_or_else(|| cx.saltenv());
            let render = |text: &str| cx.render_argument(Some(engine), text.into(), &saltenv);
            self.cwd = self.cwd.map(|cwd| render(&cwd.to_string_lossy()).map(PathBuf::from)).transpose()?;
            self.cmd = match self.cmd {
                CommandLine::Text(line) => CommandLine::Text(render(&line)?),
                CommandLine::Words(words) => {
                    CommandLine::Words(words.iter().map(|word| render(word)).collect::<Result<_>>()?)
                }
            };
        }
        let is_unsafe = cx.opts.get("cmd_safe") == Some(&Value::Bool(false));
        let in_shell = self.options.python_shell.unwrap_or(cx.is_called_directly() || is_unsafe);
        let program = match self.cmd {
            CommandLine::Text(line) if in_shell => Program::ShellLine(line),
            CommandLine::Text(line) => Program::Words(split_words(&line)?),
            CommandLine::Words(words) if in_shell && words.len() == 1 => Program::ShellLine(words.concat()),
            CommandLine::Words(words) => Program::Words(words),
        };
        self.options.execute(cx, &program, self.cwd, self.stdin)
    }
}

fn run(mut args: Run, cx: &Ctx) -> Result<String> {
    args.call.options.redirect_stderr.get_or_insert(true);
    let raise = args.raise_err && !args.call.options.ignore_retcode;
    let outcome = args.call.execute(cx)?;
    if raise && outcome.retcode.is_some_and(|retcode| retcode != 0) {
        return Err(Error::execution(outcome.stdout));
    }
    Ok(outcome.stdout)
}

fn shell(mut args: Shell, cx: &Ctx) -> Result<String> {
    args.run.call.options.python_shell.get_or_insert(true);
    run(args.run, cx)
}

fn run_all(args: RunAll, cx: &Ctx) -> Result<Outcome> {
    args.call.execute(cx)
}

fn run_stdout(args: RunStdout, cx: &Ctx) -> Result<String> {
    Ok(args.call.execute(cx)?.stdout)
}

fn run_stderr(args: RunStderr, cx: &Ctx) -> Result<String> {
    Ok(args.call.execute(cx)?.stderr)
}

fn retcode(mut args: Retcode, cx: &Ctx) -> Result<Option<i32>> {
    args.call.options.redirect_stderr.get_or_insert(true);
    Ok(args.call.execute(cx)?.retcode)
}

fn run_bg(mut args: RunBg, cx: &Ctx) -> Result<Map> {
    args.options.bg = true;
    let outcome = Call { cmd: args.cmd, cwd: args.cwd, stdin: None, options: args.options }.execute(cx)?;
    Ok(map! { "pid" => outcome.pid })
}

fn which(args: Which, cx: &Ctx) -> Result<Option<String>> {
    which_bin(WhichBin { cmds: OneOrMany(vec![args.cmd]) }, cx)
}

fn which_bin(args: WhichBin, cx: &Ctx) -> Result<Option<String>> {
    Ok(args.cmds.0.iter().find_map(|name| cx.host().which(name)).map(|path| path.display().to_string()))
}

fn has_exec(args: HasExec, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().which(&args.cmd).is_some())
}

fn shells(_: Shells, cx: &Ctx) -> Result<Value> {
    let text = cx.host().peek("/etc/shells").unwrap_or_default();
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect())
}
