//! Commands whose code arrives with the job, and rests in a private file while it runs.

use std::path::{Path, PathBuf};

use super::options::{Options, Outcome, Program};
use super::{CommandLine, split_words};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Attachment, Ctx, OneOrMany, Url, functions};
use crate::host::files::Scratch;

functions! {
    /// Fetch a script, run it, and return its `pid`, `retcode`, `stdout` and `stderr`.
    ///
    /// Example:
    ///
    ///     natron ssh '*' cmd.script ./check.sh args='--all'
    ///     natron ssh '*' cmd.script salt://scripts/check.sh
    pub struct Script as "cmd.script" => script {
        /// A `salt://`, `http(s)://` or `file://` address, or an absolute path on the host. With `natron ssh`, a relative path is a file of your own machine.
        pub source: String,
        /// The script's arguments: text that is split as a shell would, or a list.
        pub args: Option<CommandLine> = None,
        /// The folder to run in; by default the user's home.
        pub cwd: Option<PathBuf> = None,
        /// Text for standard input, in which `\n` stands for a new line.
        pub stdin: Option<String> = None,
        pub options: Options,
        /// Variables for the template.
        pub context: Option<Map> = None,
    }

    /// Fetch a script, render it as Jinja, run it, and return its exit status.
    pub struct ScriptRetcode as "cmd.script_retcode" => script_retcode { script: Script }

    /// Run code with an interpreter, and return its `pid`, `retcode`, `stdout` and `stderr`.
    pub struct ExecCodeAll as "cmd.exec_code_all" => exec_code_all {
        /// The interpreter, such as `sh` or `perl`.
        lang: String,
        /// The code.
        code: String,
        /// The folder to run in; by default the user's home.
        cwd: Option<PathBuf> = None,
        /// One argument for the code, or a list.
        args: OneOrMany<String> = None,
        /// Text for standard input, in which `\n` stands for a new line.
        stdin: Option<String> = None,
        options: Options,
    }

    /// Run code with an interpreter, and return its standard output.
    pub struct ExecCode as "cmd.exec_code" => exec_code { code: ExecCodeAll }
}

impl Script {
    fn is_attached(cx: &Ctx) -> bool {
        cx.policy.has_local_script && cx.is_called_directly()
    }

    /// The script's content. If it does not exist, the job has failed.
    fn fetch(&self, cx: &Ctx) -> Result<Option<Vec<u8>>> {
        if Self::is_attached(cx) {
            return Attachment::Script.fetch(cx.upstream).map(Some);
        }
        let source = &self.source;
        let saltenv = self.options.saltenv.clone().unwrap_or_else(|| cx.saltenv());
        let content = cx.files.load(&Url::parse(source, &saltenv)?)?.map(|content| content.to_vec());
        if content.is_none() {
            log::error!("The script {source} was not found");
            cx.set_retcode(1);
        }
        Ok(content)
    }

    fn run(self, cx: &Ctx, content: &[u8]) -> Result<Outcome> {
        let saltenv = self.options.saltenv.clone().unwrap_or_else(|| cx.saltenv());
        let url =
            if Self::is_attached(cx) { Url::Local(self.source.into()) } else { Url::parse(&self.source, &saltenv)? };
        let variables = self.context.unwrap_or_default();
        let render = |engine: &String| cx.render_source(engine, &url, content, &saltenv, variables);
        let rendered = self.options.template.as_ref().map(render).transpose()?;
        let content = rendered.as_ref().map_or(content, String::as_bytes);
        let arguments = match self.args {
            None => Vec::new(),
            Some(CommandLine::Text(line)) => split_words(&line)?,
            Some(CommandLine::Words(words)) => words,
        };
        let name = Path::new(url.file_name());
        let suffix = name.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
        let owner = self.options.user(cx)?.map(|user| user.uid);
        // As in Salt, the script lies in the folder that it runs in, if one is named.
        let folder = self.cwd.as_deref().filter(|cwd| cwd.is_absolute());
        let file = cx.host().scratch_file(content, &suffix, folder, owner)?;
        let mut words = launcher(content, file.can_run, self.options.shell(cx.host())).map_err(|e| e.at(&url))?;
        words.push(file.path.display().to_string());
        words.extend(arguments);
        run_file(cx, file, words, &self.options, self.cwd, self.stdin)
    }
}

/// The words that must precede a script's path for it to run.
fn launcher(content: &[u8], can_run: bool, shell: String) -> Result<Vec<String>> {
    if content.starts_with(b"\x7fELF") {
        return Ok(Vec::new());
    }
    let first_line = String::from_utf8_lossy(content.split(|byte| *byte == b'\n').next().unwrap_or_default());
    if first_line.starts_with('\u{feff}') {
        return Err(Error::execution("the script starts with a byte order mark").hint("save it as UTF-8 without one"));
    }
    let Some(line) = first_line.strip_prefix("#!") else { return Ok(vec![shell]) };
    if line.ends_with('\r') {
        return Err(Error::execution("the script has Windows line endings (CRLF)").hint("save it with LF line endings"));
    }
    // Like the kernel, take all that follows the interpreter as one argument.
    Ok(match line.trim().split_once([' ', '\t']) {
        _ if line.trim().is_empty() => vec![shell],
        _ if can_run => Vec::new(),
        Some((interpreter, argument)) => vec![interpreter.to_owned(), argument.trim().to_owned()],
        None => vec![line.trim().to_owned()],
    })
}

fn run_file(
    cx: &Ctx,
    file: Scratch,
    words: Vec<String>,
    options: &Options,
    cwd: Option<PathBuf>,
    stdin: Option<String>,
) -> Result<Outcome> {
    let outcome = options.execute(cx, &Program::Words(words), cwd, stdin)?;
    if options.bg {
        file.keep_for(cx.host(), outcome.pid)?;
    }
    Ok(outcome)
}

pub fn script(args: Script, cx: &Ctx) -> Result<Map> {
    Ok(match args.fetch(cx)? {
        Some(content) => args.run(cx, &content)?.into_map(),
        None => map! { "pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true },
    })
}

fn script_retcode(mut args: ScriptRetcode, cx: &Ctx) -> Result<Option<i32>> {
    let Some(content) = args.script.fetch(cx)? else { return Ok(Some(1)) };
    if content.windows(2).any(|pair| pair == b"{{" || pair == b"{%") {
        args.script.options.template.get_or_insert_with(|| "jinja".into());
    }
    Ok(args.script.run(cx, &content)?.retcode)
}

fn exec_code_all(args: ExecCodeAll, cx: &Ctx) -> Result<Outcome> {
    let owner = args.options.user(cx)?.map(|user| user.uid);
    let file = cx.host().scratch_file(args.code.as_bytes(), "", None, owner)?;
    let words = [args.lang, file.path.display().to_string()].into_iter().chain(args.args.0).collect();
    run_file(cx, file, words, &args.options, args.cwd, args.stdin)
}

fn exec_code(args: ExecCode, cx: &Ctx) -> Result<String> {
    Ok(exec_code_all(args.code, cx)?.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_nothing_may_run_the_first_line_names_the_interpreter() {
        for (script, expected) in [
            ("#!/bin/sh\nid", "/bin/sh"),
            ("#! /bin/sh  -eu \nid", "/bin/sh|-eu"),
            ("#!/usr/bin/env -S perl -w", "/usr/bin/env|-S perl -w"),
            ("id\n#!/bin/sh", "shell"),
            ("#!\nid", "shell"),
            ("", "shell"),
        ] {
            assert_eq!(launcher(script.as_bytes(), false, "shell".into()).unwrap().join("|"), expected, "{script}");
        }
        assert_eq!(launcher(b"#!/bin/sh\n", true, "shell".into()), Ok(Vec::new()));
    }
}
