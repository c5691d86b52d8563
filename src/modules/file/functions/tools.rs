//! Functions that are a call of `grep`, `patch` or one of SELinux's tools.

use std::path::Path;

use super::paths::{Name, expand_glob};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, Rest, Unsupported, functions};
use crate::host::{Follow, Observer, Reply, Tool};

functions! {
    /// Search files with `grep`, and return its `stdout`, `stderr` and `retcode`.
    pub struct Grep as "file.grep", Reads => grep {
        /// The file. It may hold wildcards.
        path: Name,
        /// A regular expression, as for `grep`.
        pattern: String,
        /// Options of `grep`, one in each, such as `-i` or `-B2`.
        opts: Rest<String>,
    }

    /// Apply a patch with `patch`, and return its `stdout`, `stderr` and `retcode`.
    pub struct Patch as "file.patch" => patch {
        /// The file or directory to patch.
        originalfile: Name,
        /// The patch, on the host.
        patchfile: Name,
        /// More options of `patch`.
        options: OneOrMany<String> = None,
        /// Only try it.
        dry_run: bool = false,
    }

    /// Give a path the SELinux context that the policy has for it.
    pub struct Restorecon as "file.restorecon" => restorecon {
        /// The path.
        path: Name,
        /// Also all that is below it.
        recursive: bool = false,
    }

    /// Return a path's SELinux context.
    pub struct GetContext as "file.get_selinux_context", Reads => get_context {
        /// The path.
        path: Name,
    }

    /// Change parts of a path's SELinux context. Return the new one, or `False`.
    pub struct SetContext as "file.set_selinux_context" => set_context {
        /// The path.
        path: Name,
        /// The user.
        user: Option<String> = None,
        /// The role.
        role: Option<String> = None,
        /// The type.
        r#type: Option<String> = None,
        /// The range.
        range: Option<String> = None,
        _persist: Unsupported = false,
    }
}

fn grep(args: Grep, cx: &Ctx) -> Result<Map> {
    Ok(returned(cx, &args.run(cx.host())?))
}

fn patch(args: Patch, cx: &Ctx) -> Result<Map> {
    let tool = patcher(cx.host(), &args.originalfile, &split_options(&args.options.0)?)?;
    let tool = tool.flag("--dry-run", args.dry_run).option("-i", Some(&args.patchfile.0));
    Ok(returned(cx, &cx.host().perform(aim(cx.host(), tool, &args.originalfile))?))
}

fn restorecon(args: Restorecon, cx: &Ctx) -> Result<bool> {
    let tool = Tool::new("restorecon").args([if args.recursive { "-FR" } else { "-F" }, "--"]);
    Ok(cx.host().perform(tool.operands([&*args.path]))?.succeeded())
}

fn get_context(args: GetContext, cx: &Ctx) -> Result<String> {
    context(cx.host(), &args.path)
}

fn set_context(args: SetContext, cx: &Ctx) -> Result<Value> {
    let parts = [("-u", args.user), ("-r", args.role), ("-t", args.r#type), ("-l", args.range)];
    let is_asked = parts.iter().any(|(_, part)| part.is_some());
    let tool = parts.into_iter().fold(Tool::new("chcon"), |tool, (option, part)| tool.option(option, part));
    let is_set = is_asked && cx.host().perform(tool.args(["--"]).operands([&*args.path]))?.succeeded();
    Ok(if is_set { Value::Str(context(cx.host(), &args.path)?) } else { false.into() })
}

/// As `cmd.run_all` has it.
pub fn report(reply: &Reply) -> Map {
    let [stdout, stderr] = [&reply.stdout, &reply.stderr].map(|text| text.trim_end());
    map! { "pid" => reply.pid, "retcode" => reply.status, "stdout" => stdout, "stderr" => stderr }
}

fn returned(cx: &Ctx, reply: &Reply) -> Map {
    if cx.is_called_directly() {
        cx.set_retcode(i32::from(!reply.succeeded()));
    }
    report(reply)
}

fn context(host: &Observer, path: &Name) -> Result<String> {
    let printed = host.query(Tool::new("stat").args(["-c", "%C", "--"]).operands([&path.0]))?.checked();
    Ok(printed
        .map_or_else(|_| format!("No selinux context information is available for {path}"), |it| it.trim().into()))
}

/// One text is split as a shell would; a list is the words themselves.
pub fn split_options(options: &[String]) -> Result<Vec<String>> {
    let [line] = options else { return Ok(options.to_vec()) };
    shlex::split(line).ok_or_else(|| Error::invocation(format!("A quote is left open in the options: {line}")))
}

impl Grep {
    fn run(&self, host: &Observer) -> Result<Reply> {
        let mut tool = Tool::new("grep");
        for option in &self.opts.0 {
            let words = split_options(std::slice::from_ref(option))?;
            if words.len() > 1 {
                return Err(Error::invocation(format!(
                    "Passing multiple command line arguments in a single string is not supported, please pass the following arguments separately: {option}"
                )));
            }
            tool = tool.args(words);
        }
        let files = Some(expand_glob(host, "", &self.path.0)).filter(|files| !files.is_empty());
        host.query(tool.args(["--", &self.pattern]).operands(files.unwrap_or_else(|| vec![self.path.0.clone()])))
    }
}

/// `patch` with Salt's defaults for what the options leave open. It never asks a question.
pub fn patcher(host: &Observer, subject: &Path, options: &[String]) -> Result<Tool> {
    host.refuse_planted(subject, Follow::Trusted)?;
    let lacks = |names: [&str; 2]| !options.iter().any(|word| names.iter().any(|name| word.starts_with(name)));
    Ok(Tool::new("patch")
        .args(options)
        .args(["--forward", "--batch"])
        .flag("--reject-file=-", lacks(["-r", "--reject-file"]))
        .flag("--strip=0", host.is_dir(subject) && lacks(["-p", "--strip"])))
}

/// Ends the command with the file or directory to patch.
pub fn aim(host: &Observer, patcher: Tool, subject: &Path) -> Tool {
    if host.is_dir(subject) { patcher.option("-d", Some(subject)) } else { patcher.args(["--"]).operands([subject]) }
}
