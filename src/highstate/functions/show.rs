//! Showing what would be applied. None of these waits for a run in progress.

use indexmap::IndexSet;

use super::{Common, Ignored, Names, Session, Stop, Work};
use crate::engine::{Ctx, Entry, Function, args};
use crate::highstate::high::High;
use crate::highstate::order::Ordered;
use crate::highstate::verify::verify;
use crate::highstate::{Chunk, compile, lower};
use crate::value::{Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<ShowSls>(),
    Entry::of::<ShowLowSls>(),
    Entry::of::<ShowHighstate>(),
    Entry::of::<ShowLowstate>(),
    Entry::of::<ShowStates>(),
    Entry::of::<ShowTop>(),
    Entry::of::<ShowStateUsage>(),
    Entry::of::<SlsExists>(),
    Entry::of::<IdExists>(),
];

args! {
    struct Showing {
        common: Common,
        ignored: Ignored,
    }

    /// Show SLS files as rendered, with all that they include.
    struct ShowSls as "state.show_sls", Reads {
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }

    /// Show the chunks of SLS files in order. As in Salt, `extend`, `exclude`, `use` and `_in` requisites are not applied.
    struct ShowLowSls as "state.show_low_sls", Reads {
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }

    /// Show what the top file gives this host, as rendered.
    struct ShowHighstate as "state.show_highstate", Reads {
        showing: Showing,
    }

    /// Show the chunks that a highstate would run, in order.
    struct ShowLowstate as "state.show_lowstate", Reads {
        showing: Showing,
    }

    /// List the SLS files whose states a highstate would run, in order.
    struct ShowStates as "state.show_states", Reads {
        showing: Showing,
    }

    /// Show the SLS names that the top file gives this host, by environment.
    struct ShowTop as "state.show_top", Reads {
        showing: Showing,
    }

    /// Show which SLS files the top file names for this host, and which it does not.
    struct ShowStateUsage as "state.show_state_usage", Reads {
        showing: Showing,
    }

    /// Tell whether SLS files exist and render.
    struct SlsExists as "state.sls_exists", Reads {
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }

    /// Tell whether SLS files declare all of these IDs.
    struct IdExists as "state.id_exists", Reads {
        /// The IDs, with commas between them.
        ids: Names,
        /// SLS names or globs, with commas between them.
        mods: Names,
        showing: Showing,
    }
}

impl Showing {
    fn show(self, cx: &Ctx, work: Work) -> Result<Value> {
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
    verify(&high, &mut errors);
    if errors.is_empty() { Ok(high) } else { Err(errors.into()) }
}

fn compiled_highstate(session: &Session) -> Result<Ordered, Stop> {
    Ok(compile(session.load(&session.top(None)?)?, session.cx.opts)?)
}

fn listed(Ordered { chunks, steps }: Ordered) -> Value {
    steps.into_iter().map(|step| chunks[step].low.clone()).collect()
}

impl Function for ShowSls {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| Ok(verified(session, &self.mods)?.into_value()))
    }
}

impl Function for ShowLowSls {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| Ok(listed(lower(verified(session, &self.mods)?, cx.opts)?)))
    }
}

impl Function for ShowHighstate {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| Ok(session.load(&session.top(None)?)?.into_value()))
    }
}

impl Function for ShowLowstate {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| compiled_highstate(session).map(listed))
    }
}

impl Function for ShowStates {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| {
            let chunks = compiled_highstate(session)?.chunks;
            Ok(chunks.iter().filter_map(Chunk::sls).collect::<IndexSet<_>>().into_iter().collect())
        })
    }
}

impl Function for ShowTop {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| {
            Ok(session
                .top(None)?
                .into_iter()
                .map(|(saltenv, names)| (saltenv.into(), names.into()))
                .collect::<Map>()
                .into())
        })
    }
}

impl Function for ShowStateUsage {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| {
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
}

impl Function for SlsExists {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| match verified(session, &self.mods) {
            Err(Stop::Compile(_)) => Ok(false.into()),
            other => other.map(|_| true.into()),
        })
    }
}

impl Function for IdExists {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.showing.show(cx, &mut |session| {
            let high = verified(session, &self.mods)?;
            Ok(self.ids.0.iter().all(|id| high.states.contains_key(id.as_str())).into())
        })
    }
}
