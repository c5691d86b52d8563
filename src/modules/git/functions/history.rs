//! The `git.*` functions for tags, differences and work in progress.

use super::inspect::Repository;
use super::{Caller, Options};
use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, Unsupported, Words, functions};

functions! {
    /// Return what `git diff` prints.
    struct Diff as "git.diff" => diff {
        at: Repository,
        /// A revision.
        item1: Option<String> = None,
        /// Another.
        item2: Option<String> = None,
        options: Options,
        _no_index: Unsupported = false,
        /// Compare what is staged.
        cached: bool = false,
        /// Only these paths.
        paths: Option<Words> = None,
    }

    /// Discard the changes to tracked files that are not staged.
    struct DiscardLocalChanges as "git.discard_local_changes" => discard_local_changes {
        at: Repository,
        /// Only below this path.
        path: String = ".",
        caller: Caller,
    }

    /// Return the best common ancestor of some revisions.
    struct MergeBase as "git.merge_base" => merge_base {
        at: Repository,
        /// The revisions.
        refs: Option<Words> = None,
        /// Of all of them at once.
        octopus: bool = false,
        /// Tell whether the first is an ancestor of the second.
        is_ancestor: bool = false,
        /// Of the revisions, one that no other leads to.
        independent: bool = false,
        /// Where the revision forked from this ref, by its reflog.
        fork_point: Option<String> = None,
        options: Options,
        /// Return a list of all the best.
        all: bool = false,
    }

    /// Run `git rebase`.
    struct Rebase as "git.rebase" => rebase {
        at: Repository,
        /// The new base, and perhaps after a space the branch.
        rev: String = "master",
        options: Options,
    }

    /// Run `git rm`.
    struct Rm as "git.rm" => rm {
        at: Repository,
        /// The file.
        filename: String,
        options: Options,
    }

    /// Run `git stash`.
    struct Stash as "git.stash" => stash {
        at: Repository,
        /// Its command, such as `pop`.
        action: String = "save",
        options: Options,
    }

    /// Read or set a symbolic ref.
    struct SymbolicRef as "git.symbolic_ref" => symbolic_ref {
        at: Repository,
        /// The ref, such as `HEAD`.
        r#ref: String,
        /// What it is to point to.
        value: Option<String> = None,
        options: Options,
    }

    /// Make a tag, or with `opts=-d` remove one.
    struct Tag as "git.tag" => tag {
        at: Repository,
        /// Its name.
        name: String,
        /// The revision.
        r#ref: String = "HEAD",
        /// With one, the tag is annotated.
        message: Option<String> = None,
        options: Options,
    }
}

impl Options {
    fn has_any(&self, flags: [&str; 2]) -> bool {
        self.opts.0.iter().any(|word| flags.contains(&word.as_str()))
    }
}

fn diff(args: Diff, cx: &Ctx) -> Result<String> {
    let git = args.options.git(cx.host(), Some(&args.at.cwd))?;
    let tool = git.command(&["diff"])?.args(&args.options.opts.0).flag("--cached", args.cached);
    let tool = tool.operands(args.item1.iter().chain(&args.item2)).args(["--"]);
    Ok(git.perform(cx.host(), &tool.args(args.paths.iter().flat_map(|paths| &paths.0)))?.stdout.trim_end().into())
}

fn discard_local_changes(args: DiscardLocalChanges, cx: &Ctx) -> Result<String> {
    let git = args.at.git(cx, &args.caller)?;
    let reply = git.perform(cx.host(), &git.command(&["checkout", "--", &args.path])?)?;
    Ok((reply.stderr + &reply.stdout).trim_end().into())
}

fn merge_base(args: MergeBase, cx: &Ctx) -> Result<Value> {
    let git = args.options.git(cx.host(), Some(&args.at.cwd))?;
    let flags = [("--all", args.all), ("--octopus", args.octopus), ("--is-ancestor", args.is_ancestor)];
    let flags =
        flags.into_iter().chain([("--independent", args.independent), ("--fork-point", args.fork_point.is_some())]);
    let words = ["merge-base"].into_iter().chain(args.options.opts.0.iter().map(String::as_str));
    let words: Vec<_> = words.chain(flags.filter(|(_, is_set)| *is_set).map(|(flag, _)| flag)).collect();
    let refs = args.fork_point.iter().chain(args.refs.iter().flat_map(|refs| &refs.0));
    match git.find(&words, &refs.map(String::as_str).collect::<Vec<_>>())? {
        answer if args.is_ancestor => Ok(answer.is_some().into()),
        Some(bases) if args.all => Ok(bases.lines().collect()),
        Some(bases) => Ok(bases.lines().next().into()),
        None => Err(Error::execution("The revisions have no common ancestor")),
    }
}

fn rebase(args: Rebase, cx: &Ctx) -> Result<String> {
    if args.options.has_any(["-i", "--interactive"]) {
        return Err(Error::invocation("Interactive rebases are not supported"));
    }
    let revisions: Vec<_> = args.rev.split_whitespace().map(String::from).collect();
    args.options.run(cx, &args.at, None, &["rebase"], &revisions)
}

fn rm(args: Rm, cx: &Ctx) -> Result<String> {
    args.options.run(cx, &args.at, None, &["rm"], &[args.filename])
}

fn stash(args: Stash, cx: &Ctx) -> Result<String> {
    if args.action.starts_with('-') {
        return Err(Error::invocation("'action' must be one of git stash's commands"));
    }
    args.options.run(cx, &args.at, None, &["stash", &args.action], &[])
}

fn symbolic_ref(args: SymbolicRef, cx: &Ctx) -> Result<String> {
    let operands: Vec<_> = [args.r#ref].into_iter().chain(args.value).collect();
    args.options.run(cx, &args.at, None, &["symbolic-ref"], &operands)
}

fn tag(args: Tag, cx: &Ctx) -> Result<String> {
    let message = args.message.map(|message| format!("--message={message}"));
    let words: Vec<_> = ["tag"].into_iter().chain(message.as_deref()).collect();
    let revision = (!args.options.has_any(["-d", "--delete"])).then_some(args.r#ref);
    args.options.run(cx, &args.at, None, &words, &[args.name].into_iter().chain(revision).collect::<Vec<_>>())
}
