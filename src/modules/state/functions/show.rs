//! Showing what would be applied. None of these waits for a run in progress.

use indexmap::IndexSet;

use super::{Common, Names, Session, Stop, Unused, Work};
use crate::base::{Map, Result, Value, map};
use crate::engine::compile::high::High;
use crate::engine::compile::order::Ordered;
use crate::engine::compile::verify::verify;
use crate::engine::compile::{Chunk, compile, lower};
use crate::engine::{Ctx, functions};

functions! {
    pub struct Showing {
        common: Common,
        ignored: Unused,
    }

    /// Show SLS files as rendered, with all that they include.
    ///
    /// Example:
    ///
    ///     natron ssh web1 state.show_sls nginx
    struct ShowSls as "state.show_sls", Reads => show_sls {
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }

    /// Show the chunks of SLS files in order. As in Salt, `extend`, `exclude`, `use` and `_in` requisites are not applied.
    struct ShowLowSls as "state.show_low_sls", Reads => show_low_sls {
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }

    /// Show what the top file gives this host, as rendered.
    struct ShowHighstate as "state.show_highstate", Reads => show_highstate {
        showing: Showing,
    }

    /// Show the chunks that a highstate would run, in order.
    struct ShowLowstate as "state.show_lowstate", Reads => show_lowstate {
        showing: Showing,
    }

    /// List the SLS files whose states a highstate would run, in order.
    struct ShowStates as "state.show_states", Reads => show_states {
        showing: Showing,
    }

    /// Show the SLS names that the top file gives this host, by environment.
    ///
    /// Example:
    ///
    ///     natron ssh '*' state.show_top
    struct ShowTop as "state.show_top", Reads => show_top {
        showing: Showing,
    }

    /// Show which SLS files the top file names for this host, and which it does not.
    struct ShowStateUsage as "state.show_state_usage", Reads => show_state_usage {
        showing: Showing,
    }

    /// Tell whether SLS files exist and render.
    struct SlsExists as "state.sls_exists", Reads => sls_exists {
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }

    /// Tell whether SLS files declare all of these IDs.
    struct IdExists as "state.id_exists", Reads => id_exists {
        /// The IDs, with commas between them.
        ids: Names,
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }
}

impl Showing {
    pub fn show(self, cx: &Ctx, work: Work) -> Result<Value> {
        self.ignored.check()?;
        // Commands that templates ran have left their own statuses, which do not count.
        let retcode = cx.retcode();
        self.common.reading(cx, &mut |session| {
            session.check_pillar()?;
            work(session).inspect(|_| cx.set_retcode(retcode))
        })
    }
}

fn verified(session: &Session, mods: &Names) -> Result<High, Stop> {
    let mut errors = Vec::new();
    let high = session.tree.load(&session.named(mods), &mut errors)?;
    let faults = verify(&high, &mut errors);
    if errors.is_empty() { Ok(high) } else { Err(session.tree.with_places(errors, &faults).into()) }
}

fn compiled_highstate(session: &Session) -> Result<Ordered, Stop> {
    Ok(compile(session.load(&session.top(None)?)?, session.cx)?)
}

fn listed(Ordered { chunks, steps }: Ordered) -> Value {
    steps.into_iter().map(|step| chunks[step].low.clone()).collect()
}

fn show_sls(args: ShowSls, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| Ok(verified(session, &args.mods)?.into_value()))
}

fn show_low_sls(args: ShowLowSls, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| Ok(listed(lower(verified(session, &args.mods)?, cx)?)))
}

fn show_highstate(args: ShowHighstate, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| Ok(session.load(&session.top(None)?)?.into_value()))
}

fn show_lowstate(args: ShowLowstate, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| compiled_highstate(session).map(listed))
}

fn show_states(args: ShowStates, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| {
        let chunks = compiled_highstate(session)?.chunks;
        Ok(chunks.iter().filter_map(Chunk::sls).collect::<IndexSet<_>>().into_iter().collect())
    })
}

fn show_top(args: ShowTop, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| {
        Ok(session
            .top(None)?
            .into_iter()
            .map(|(saltenv, names)| (saltenv.into(), names.into()))
            .collect::<Map>()
            .into())
    })
}

fn show_state_usage(args: ShowStateUsage, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| {
        let (matches, mut usage) = (session.top(None)?, Map::new());
        for saltenv in session.tree.environments()? {
            let names = session.tree.names(&saltenv)?;
            let (used, unused): (Vec<_>, Vec<_>) =
                names.iter().partition(|name| matches.get(&saltenv).is_some_and(|matched| matched.contains(name)));
            let counts =
                map! { "count_all" => names.len(), "count_used" => used.len(), "count_unused" => unused.len() };
            let all: Map = map! { "used" => used, "unused" => unused }.into_iter().chain(counts).collect();
            usage.insert(saltenv.into(), all.into());
        }
        Ok(usage.into())
    })
}

fn sls_exists(args: SlsExists, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| match verified(session, &args.mods) {
        Err(Stop::Compile(_)) => Ok(false.into()),
        other => other.map(|_| true.into()),
    })
}

fn id_exists(args: IdExists, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| {
        let high = verified(session, &args.mods)?;
        Ok(args.ids.0.iter().all(|id| high.states.contains_key(id.as_str())).into())
    })
}
