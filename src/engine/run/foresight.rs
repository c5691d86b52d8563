//! What a dry run adds for a reviewed plan, and for a run that is to be undoable.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::{Options, is_set, items, saltenv, sources};
use crate::base::job::Argument;
use crate::base::{Map, Result, Value};
use crate::engine::compile::Chunk;
use crate::engine::undo::step;
use crate::engine::{Ctx, Outcome};

/// The key, in the report of a state that would change something, of a digest of that change.
pub const DIGEST: &str = "__plan__";

pub(super) fn add(cx: &Ctx, chunk: &Chunk, options: Options, intentions: &[String], outcome: &mut Outcome) {
    let has_work = !outcome.changes.is_empty() || outcome.extra.contains_key(Outcome::DRIFTED);
    if outcome.result.is_some_and(|has_succeeded| !has_succeeded || !has_work) {
        return;
    }
    if options.plans {
        let digest = digest(cx, chunk, intentions, outcome);
        outcome.extra.insert(DIGEST.into(), digest.into());
    }
    if let Some(warning) = options.is_undoable.then(|| what_would_last(cx, chunk, &outcome.changes)).flatten()
        && let Value::List(all) = outcome.extra.entry("warnings".into()).or_insert(Value::List(Vec::new()))
    {
        all.push(warning.into());
    }
}

/// It is taken before secrets are masked. The machine's id keeps a reader of the plan from trying passwords against it.
fn digest(cx: &Ctx, chunk: &Chunk, intentions: &[String], outcome: &Outcome) -> String {
    let mut low = chunk.low.clone();
    // These move with every state that is added before it.
    low.retain(|key, _| !matches!(key.as_str(), Some("order" | "name_order")));
    let served =
        sources(chunk, &saltenv(chunk, cx)).into_iter().filter(|url| matches!(url, crate::engine::Url::Salt { .. }));
    let served: Value = served.map(|url| cx.files.hash(&url).ok().flatten().map(|info| info.sha256)).collect();
    let parts: [Value; 8] = [
        cx.host().peek("/etc/machine-id").into(),
        chunk.tag().into(),
        low.into(),
        served,
        intentions.iter().collect(),
        local_files(cx, chunk).into(),
        (&outcome.comment).into(),
        outcome.changes.clone().into(),
    ];
    hex::encode(&Sha256::digest(Value::from(parts.to_vec()).to_string())[..16])
}

/// What a state would copy from this machine, and the names of what it would remove.
fn local_files(cx: &Ctx, chunk: &Chunk) -> Vec<String> {
    let removes = chunk.function() == "file.absent" || is_set(&chunk.low, "force");
    let paths = |key| chunk.low.get(key).map(items).unwrap_or_default().iter().filter_map(Value::as_str);
    let tops =
        paths("source").map(|path| (path, true)).chain(paths("name").filter(|_| removes).map(|path| (path, false)));
    let tops = tops.map(|(path, is_read)| (PathBuf::from(path.strip_prefix("file://").unwrap_or(path)), is_read));
    let (mut open, mut found): (Vec<_>, _) = (tops.filter(|(path, _)| path.is_absolute()).collect(), Vec::new());
    while let Some((path, is_read)) = open.pop() {
        let Ok(Some(info)) = cx.host().info(&path, is_read && cx.host().is_file(&path)) else { continue };
        let stamp = (is_read && info.is_file()).then(|| (info.len(), info.modified().ok()));
        found.push(format!("{path:?} {stamp:?}"));
        let inside = info.is_dir().then(|| cx.host().children(&path).ok()).flatten().unwrap_or_default();
        open.extend(inside.into_iter().map(|(path, _)| (path, is_read)));
    }
    found
}

fn what_would_last(cx: &Ctx, chunk: &Chunk, changes: &Map) -> Option<String> {
    if chunk.state != "pkg" {
        return step::would_last(chunk).then(|| "An undo would not revert this; give it an `undo` command".into());
    }
    let names = changes.keys().cloned().map(Argument::positional).collect();
    let lost = cx.call("pkg.not_on_offer", names).ok().filter(Value::is_truthy)?;
    let lost: Vec<_> = lost.as_map()?.iter().map(|(name, version)| format!("{name} {version}")).collect();
    Some(format!("An undo could not bring back what is no longer on offer: {}", lost.join(", ")))
}

/// A dry run that nobody hears of.
pub fn rehearse(chunks: &[Chunk], cx: &Ctx) -> Result<Value> {
    let (was_dry_run, retcode) = (cx.set_dry_run(true), cx.retcode());
    let options = Options { test: true, plans: true, ..Options::default() };
    let reports = cx.nested(|| super::run(chunks, cx, options).map(Into::into));
    cx.set_dry_run(was_dry_run);
    cx.set_retcode(retcode);
    reports
}
