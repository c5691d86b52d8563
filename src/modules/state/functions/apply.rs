//! Applying SLS files, by name or through the top file.

use super::{Common, Names, Session, Stop, Unused, switches};
use crate::base::pattern::glob_matches;
use crate::base::{Error, Result, Value};
use crate::engine::compile::high::High;
use crate::engine::compile::{Chunk, Requisite};
use crate::engine::{Ctx, Ignored, OneOrMany, functions};

functions! {
    /// Arguments of the functions that apply SLS files
    struct Applying {
        common: Common,
        /// SLS names or globs to leave out; an entry such as `{id: nginx}` leaves out one ID.
        exclude: OneOrMany<Value> = None,
        /// Of what the top file gives, apply only these SLS names.
        whitelist: Names = None,
        /// Leave the states that changed nothing out of the result.
        terse: bool = false,
        /// Go on even if the pillar failed to render.
        force: bool = false,
        _sync_mods: Ignored = None,
        ignored: Unused,
    }

    /// Apply SLS files, or with none, what the top file gives this host.
    ///
    /// Example:
    ///
    ///     natron ssh '*' state.apply
    ///     natron ssh 'web*' state.apply nginx test=True
    struct Apply as "state.apply", RunsStates => apply {
        /// SLS names or globs, with commas between them.
        mods: Option<Names> = None,
        applying: Applying,
    }

    /// `state.apply` with `test=True`.
    struct Test as "state.test", Reads => test {
        /// SLS names or globs, with commas between them.
        mods: Option<Names> = None,
        applying: Applying,
    }

    /// Apply SLS files.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' state.sls nginx,users pillar='{port: 8080}'
    struct Sls as "state.sls", RunsStates => sls {
        /// SLS names or globs, with commas between them.
        mods: Names,
        applying: Applying,
    }

    /// Apply what the top file gives this host.
    ///
    /// Example:
    ///
    ///     natron ssh '*' state.highstate test=True
    struct Highstate as "state.highstate", RunsStates => highstate {
        applying: Applying,
    }

    /// Apply what another top file gives this host.
    struct Top as "state.top", RunsStates => top {
        /// Its path below the environment's root.
        topfn: String,
        applying: Applying,
    }

    /// Apply one ID, and the states that it depends on.
    ///
    /// Example:
    ///
    ///     natron ssh web1 state.sls_id /etc/nginx/nginx.conf nginx
    struct SlsId as "state.sls_id", RunsStates => sls_id {
        /// The ID.
        id_: String,
        /// The SLS files to look in.
        mods: Names,
        common: Common,
        ignored: Unused,
    }
}

enum Source<'a> {
    Files(&'a Names),
    Top(Option<&'a str>),
}

impl Applying {
    fn apply(mut self, cx: &Ctx, source: &Source) -> Result<Value> {
        self.common.adopt_test(&mut self.ignored.kwargs);
        self.ignored.check()?;
        let excludes = self.exclude.0.iter().flat_map(|item| match item {
            Value::Map(_) => vec![item.clone()],
            names => names.to_string().split(',').map(|name| name.trim().into()).collect(),
        });
        let excludes: Vec<_> = excludes.collect();
        let mut compile = |session: &Session| {
            if !self.force {
                session.check_pillar()?;
            }
            let mut high = match source {
                Source::Files(mods) => {
                    switches::refuse_disabled_files(cx, &mods.0)?;
                    session.load(&session.named(mods))?
                }
                Source::Top(top_file) => {
                    switches::refuse_disabled_files(cx, &["highstate".into()])?;
                    let mut matches = session.top(*top_file)?;
                    if matches.is_empty() {
                        return Err(Stop::NoStates(match cx.identity.published {
                            Some(_) => {
                                "No Top file or master_tops data matches found. Please see master log for details."
                            }
                            None => "No Top file or master_tops data matches found. Give this host a line in top.sls.",
                        }));
                    }
                    let whitelist = &self.whitelist.0;
                    matches
                        .values_mut()
                        .for_each(|names| names.retain(|sls| whitelist.is_empty() || whitelist.contains(sls)));
                    let high = session.load(&matches)?;
                    if high.is_empty() {
                        return Err(Stop::NoStates("No states found for this minion"));
                    }
                    high
                }
            };
            excludes.iter().try_for_each(|exclude| require_match(session, &high, exclude))?;
            high.exclude(excludes.clone());
            session.compile(high)
        };
        self.common.applying_as(cx, &mut compile, &|mut results| {
            if self.terse || cx.opts.get("state_data").and_then(Value::as_str) == Some("terse") {
                let is_set = |result: &Value, key| result.get(key).is_some_and(Value::is_truthy);
                results.retain(|_, result| !is_set(result, "result") || is_set(result, "changes"));
            }
            results.into()
        })
    }
}

/// Salt passes over a misspelt exclusion, and so runs what was to be left out. An SLS name need only be in the tree,
/// since other hosts of the job may have it.
fn require_match(session: &Session, high: &High, exclude: &Value) -> Result<(), Stop> {
    let mut is_found = exclude.get("id").is_some_and(|id| high.states.contains_key(id));
    if let Some(pattern) = exclude.get("sls").unwrap_or(exclude).as_str() {
        is_found = pattern.is_empty();
        for saltenv in session.tree.environments()?.iter().chain(&session.saltenv) {
            is_found = is_found || session.tree.names(saltenv)?.iter().any(|name| glob_matches(pattern, name));
        }
    }
    let cure = "hint: name an SLS file, or an ID of this run as in exclude='[{id: nginx}]'";
    if is_found { Ok(()) } else { Err(vec![format!("exclude={exclude} matches nothing\n{cure}")].into()) }
}

fn apply(args: Apply, cx: &Ctx) -> Result<Value> {
    let mods = args.mods.filter(|mods| mods.0.iter().any(|name| !name.is_empty()));
    args.applying.apply(cx, &mods.as_ref().map_or(Source::Top(None), Source::Files))
}

fn test(mut args: Test, cx: &Ctx) -> Result<Value> {
    args.applying.common.test = true.into();
    apply(Apply { mods: args.mods, applying: args.applying }, cx)
}

fn sls(args: Sls, cx: &Ctx) -> Result<Value> {
    args.applying.apply(cx, &Source::Files(&args.mods))
}

fn highstate(args: Highstate, cx: &Ctx) -> Result<Value> {
    args.applying.apply(cx, &Source::Top(None))
}

fn top(args: Top, cx: &Ctx) -> Result<Value> {
    args.applying.apply(cx, &Source::Top(Some(&args.topfn)))
}

fn sls_id(args: SlsId, cx: &Ctx) -> Result<Value> {
    args.ignored.check()?;
    args.common.applying(cx, &mut |session| {
        session.check_pillar()?;
        let chunks = session.compile(session.load(&session.named(&args.mods))?)?;
        let chunks = with_dependencies(chunks, &args.id_)?;
        if chunks.is_empty() {
            let (id, mods, saltenv) = (&args.id_, args.mods.0.join(","), session.saltenv_or_base());
            let message = format!("No matches for ID '{id}' found in SLS '{mods}' within saltenv '{saltenv}'");
            return Err(Error::invocation(message).into());
        }
        Ok(chunks)
    })
}

fn with_dependencies(chunks: Vec<Chunk>, id: &str) -> Result<Vec<Chunk>, Stop> {
    let mut needed: Vec<_> = chunks.iter().map(|chunk| chunk.id == id).collect();
    for (index, chunk) in chunks.iter().enumerate().rev() {
        if !needed[index] {
            continue;
        }
        for (kind, &other) in chunk.requisites.iter().flat_map(|(kind, all)| all.iter().map(|it| (*kind, it))) {
            if kind == Requisite::Prereq && !needed[other] {
                let (id, other) = (&chunk.id, &chunks[other].id);
                let error = Error::unsupported(format!("state.sls_id cannot run '{id}' without its prereq, '{other}'"));
                return Err(error.hint(format!("name '{other}' instead, which runs both")).into());
            }
            needed[other] = true;
        }
    }
    let kept: Vec<_> = (0..chunks.len()).filter(|&index| needed[index]).collect();
    let renumber = |(mut chunk, _): (Chunk, _)| {
        for (_, others) in &mut chunk.requisites {
            *others = others.iter().map(|other| kept.partition_point(|index| index < other)).collect();
        }
        // As in Salt, nothing listens.
        chunk.low.retain(|key, _| !matches!(key.as_str(), Some("listen" | "listen_in")));
        chunk
    };
    Ok(chunks.into_iter().zip(needed).filter(|(_, needed)| *needed).map(renumber).collect())
}
