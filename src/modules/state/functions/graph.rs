//! The requisites, in Graphviz's DOT language.

use indexmap::IndexSet;

use super::Names;
use super::show::Showing;
use crate::base::secrets::{MASK, is_label};
use crate::base::{Result, Value};
use crate::engine::compile::{Chunk, Requisite};
use crate::engine::run::listening_pairs;
use crate::engine::{Ctx, functions};

functions! {
    /// Draw the requisites of SLS files, in Graphviz's DOT language. An arrow leads to the state that waits.
    ///
    /// ```sh
    /// natron ssh web1 state.graph web --out=bare | dot -Tsvg >web.svg
    /// ```
    ///
    /// Example:
    ///
    ///     natron ssh web1 state.graph nginx --out=bare | dot -Tsvg >nginx.svg
    struct Graph as "state.graph", Reads => graph {
        /// SLS names or globs, with commas between them; by default, what the top file gives this host.
        mods: Option<Names> = None,
        showing: Showing,
    }

    /// Draw the requisites of what the top file gives this host.
    struct GraphHighstate as "state.graph_highstate", Reads => graph_highstate {
        showing: Showing,
    }
}

fn graph(args: Graph, cx: &Ctx) -> Result<Value> {
    args.showing.show(cx, &mut |session| {
        let matches = args.mods.as_ref().map_or_else(|| session.top(None), |mods| Ok(session.named(mods)))?;
        let chunks = session.compile(session.load(&matches)?)?;
        chunks.iter().for_each(|chunk| cx.secrets.add_argument("", &chunk.low.clone().into()));
        Ok(draw(&chunks, cx).into())
    })
}

fn graph_highstate(args: GraphHighstate, cx: &Ctx) -> Result<Value> {
    graph(Graph { mods: None, showing: args.showing }, cx)
}

fn draw(chunks: &[Chunk], cx: &Ctx) -> String {
    // Masked first, since an escaped secret would not be recognised.
    let masker = cx.secrets.masker();
    let quoted = |text: &str| masker.text(text.into()).replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let (mut lines, mut nodes) = (IndexSet::from(["digraph G {".to_owned()]), Vec::new());
    for (number, chunk) in chunks.iter().enumerate() {
        let is_hidden = chunk.low.get("no_log").is_some_and(Value::is_truthy);
        let id = if is_hidden && !is_label(&chunk.id) { MASK } else { &chunk.id };
        let name = Some(chunk.name().to_string()).filter(|name| *name != chunk.id && !is_hidden);
        let label = format!("{}\n{id}{}", chunk.function(), name.map(|name| format!("\n({name})")).unwrap_or_default());
        let is_plain = !is_hidden && masker.text(chunk.tag()) == chunk.tag();
        nodes.push(if is_plain { quoted(&chunk.tag()) } else { number.to_string() });
        lines.insert(format!("  \"{}\" [label=\"{}\"];", nodes[number], quoted(&label)));
    }
    let arrow =
        |from: usize, to: usize, kind: &str| format!("  \"{}\" -> \"{}\" [label=\"{kind}\"];", nodes[from], nodes[to]);
    for (waiting, chunk) in chunks.iter().enumerate() {
        for (kind, targets) in chunk.requisites.iter().filter(|(kind, _)| *kind != Requisite::Prereq) {
            let keyword = if *kind == Requisite::Prerequired { "prereq" } else { kind.keyword() };
            lines.extend(targets.iter().map(|&awaited| arrow(awaited, waiting, keyword)));
        }
    }
    for (sources, listeners) in listening_pairs(chunks) {
        for &source in sources.iter() {
            lines.extend(listeners.iter().map(|&listener| arrow(source, listener, "listen")));
        }
    }
    Vec::from_iter(lines).join("\n") + "\n}"
}
