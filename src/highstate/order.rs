//! Resolves requisites, and puts chunks in the order in which Salt runs them.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BinaryHeap};

use indexmap::IndexSet;

use super::high::first_entry;
use super::{Chunk, Requisite};
use crate::value::pattern::glob_matches;
use crate::value::{Value, map};

/// The requisites that a file can write, in the order in which they are resolved.
pub const WRITTEN: [Requisite; 10] = {
    use Requisite::*;
    [Require, RequireAny, Watch, WatchAny, Prereq, Onfail, OnfailAny, OnfailAll, Onchanges, OnchangesAny]
};
/// How far `order: last` lies beyond the states that have no order.
const LAST: i128 = 1_000_000;

pub struct Ordered {
    pub chunks: Vec<Chunk>,
    /// Indices into `chunks`, as Salt lists them: the target of a `prereq` comes once more, for its dry run.
    pub steps: Vec<usize>,
}

/// The first nodes are the chunks, by index. The rest are the dry runs that `prereq` asks for.
#[derive(Default)]
struct Node {
    chunk: usize,
    dry_run: Option<usize>,
    before: Vec<(Requisite, usize)>,
    after: Vec<(Requisite, usize)>,
}

struct Graph {
    chunks: Vec<Chunk>,
    nodes: Vec<Node>,
}

pub fn order(chunks: Vec<Chunk>, disabled: &[String]) -> Result<Ordered, Vec<String>> {
    let index = Index::new(&chunks);
    let mut graph = Graph { nodes: (0..chunks.len()).map(|chunk| Node { chunk, ..Node::default() }).collect(), chunks };
    let (mut errors, mut default_order) = (Vec::new(), 1);
    for chunk in 0..graph.chunks.len() {
        match index.resolve(&graph.chunks[chunk], disabled) {
            Ok(found) => found.into_iter().for_each(|(kind, other)| graph.link(chunk, kind, other)),
            Err(error) => errors.push(error),
        }
        if let Some(&Value::Int(order)) = graph.chunks[chunk].low.get("order")
            && order >= default_order
        {
            default_order = order.saturating_add(100);
        }
    }
    let sorted = graph.sort(default_order);
    if sorted.len() < graph.nodes.len() {
        errors.push(format!("Recursive requisites were found: {}", graph.describe_cycle()));
    }
    if errors.is_empty() { Ok(graph.into_ordered(&sorted)) } else { Err(errors) }
}

/// Chunks by what a requisite may call them: a module, `id` or `sls`, then a name. Sorted, so that a glob need only
/// try the names that start as it does.
struct Index(BTreeMap<(String, String), Vec<usize>>);

impl Index {
    fn new(chunks: &[Chunk]) -> Self {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, chunk) in chunks.iter().enumerate() {
            let names = [Some(chunk.id.as_str()), chunk.name().as_str().filter(|&name| name != chunk.id)];
            let includers = chunk.low.get("__sls_included_from__").and_then(Value::as_list).unwrap_or_default();
            let files = includers.iter().filter_map(Value::as_str).chain(chunk.sls()).map(|sls| ("sls", sls));
            let keys = names.into_iter().flatten().flat_map(|name| [(chunk.state.as_str(), name), ("id", name)]);
            keys.chain(files).for_each(|(kind, name)| all.entry((kind.into(), name.into())).or_default().push(index));
        }
        Self(all)
    }

    fn find(&self, kind: &str, name: &str) -> Option<Vec<usize>> {
        let Some(wildcard) = name.find(['*', '?', '[', ']']) else {
            return self.0.get(&(kind.into(), name.into())).cloned();
        };
        let prefix = &name[..wildcard];
        let near = self.0.range((kind.to_owned(), prefix.to_owned())..);
        let near = near.take_while(|(key, _)| key.0 == kind && key.1.starts_with(prefix));
        let found: Vec<_> =
            near.filter(|(key, _)| glob_matches(name, &key.1)).flat_map(|(_, all)| all).copied().collect();
        // A glob of SLS names may match nothing.
        (kind == "sls" || !found.is_empty()).then_some(found)
    }

    fn resolve(&self, chunk: &Chunk, disabled: &[String]) -> Result<IndexSet<(Requisite, usize)>, String> {
        let place = || format!("in state [{}] in SLS [{}]", chunk.name(), chunk.sls().unwrap_or("None"));
        let mut found = IndexSet::new();
        for requisite in WRITTEN.into_iter().filter(|kind| !disabled.iter().any(|name| name == kind.keyword())) {
            let keyword = requisite.keyword();
            let Some(references) = chunk.low.get(keyword).filter(|references| references.is_truthy()) else { continue };
            let references =
                references.as_list().ok_or_else(|| format!("Requisite [{keyword}] {} must be a list", place()))?;
            for reference in references {
                let (kind, name) = match first_entry(reference) {
                    Some((kind, name)) => (kind.as_str().and_then(|kind| kind.split('.').next()).unwrap_or(""), name),
                    None => ("id", reference),
                };
                let others = match name {
                    Value::Null => continue,
                    Value::Str(name) => self.find(kind, name).ok_or_else(|| {
                        format!(
                            "Referenced state does not exist for requisite [{keyword}: ({kind}: {name})] {}",
                            place()
                        )
                    })?,
                    _ => {
                        return Err(format!(
                            "Requisite [{keyword}: {kind}] {} must have a string as the value",
                            place()
                        ));
                    }
                };
                found.extend(others.into_iter().map(|other| (requisite, other)));
            }
        }
        Ok(found)
    }
}

/// Which of the nodes that are ready goes first.
#[derive(PartialEq, PartialOrd)]
struct Rank {
    /// Its own order, or that of a state that waits for it, if lower.
    urgency: f64,
    order: f64,
    label: String,
    tag: String,
    node: usize,
}

impl Eq for Rank {}

#[expect(clippy::derive_ord_xor_partial_ord, reason = "no rank holds a NaN")]
impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }
}

impl Graph {
    fn add_edge(&mut self, first: usize, kind: Requisite, then: usize) {
        self.nodes[first].after.push((kind, then));
        self.nodes[then].before.push((kind, first));
    }

    fn link(&mut self, chunk: usize, kind: Requisite, other: usize) {
        let first = if kind == Requisite::Prereq { self.dry_run_of(other) } else { other };
        if let Some(dry_run) = self.nodes[chunk].dry_run {
            self.add_edge(first, kind, dry_run);
        }
        self.add_edge(first, kind, chunk);
        if kind == Requisite::Prereq {
            self.chunks[chunk].low.insert("__prerequiring__".into(), true.into());
            self.add_edge(chunk, Requisite::Prerequired, other);
        }
    }

    fn dry_run_of(&mut self, chunk: usize) -> usize {
        if let Some(node) = self.nodes[chunk].dry_run {
            return node;
        }
        let node = self.nodes.len();
        self.nodes.push(Node { chunk, ..Node::default() });
        self.nodes[chunk].dry_run = Some(node);
        self.chunks[chunk].low.insert("__prereq__".into(), true.into());
        for (kind, first) in self.nodes[chunk].before.clone() {
            if kind != Requisite::Prereq {
                self.add_edge(first, kind, node);
            }
        }
        node
    }

    /// The nodes in order, less those that a cycle holds up.
    fn sort(&mut self, default_order: i128) -> Vec<usize> {
        let mut waiting: Vec<_> = self.nodes.iter().map(|node| node.before.len()).collect();
        let free = (0..waiting.len()).filter(|&node| waiting[node] == 0);
        let mut ready: BinaryHeap<_> = free.map(|node| Reverse(self.rank(node, default_order))).collect();
        let mut sorted = Vec::with_capacity(waiting.len());
        while let Some(Reverse(Rank { node, .. })) = ready.pop() {
            sorted.push(node);
            for edge in 0..self.nodes[node].after.len() {
                let then = self.nodes[node].after[edge].1;
                waiting[then] -= 1;
                if waiting[then] == 0 {
                    ready.push(Reverse(self.rank(then, default_order)));
                }
            }
        }
        sorted
    }

    /// Also settles the chunk's `order`.
    fn rank(&mut self, node: usize, default_order: i128) -> Rank {
        let chunk = &mut self.chunks[self.nodes[node].chunk];
        let mut order = numeric_order(chunk, default_order);
        if let Some(position) = chunk.low.shift_remove("name_order").and_then(|position| position.as_int::<u32>()) {
            order += f64::from(position) / 10_000.0;
            chunk.low.insert("order".into(), order.into());
        }
        if order < 0.0 {
            let end = default_order.saturating_add(LAST);
            order += end as f64;
            let from_end = chunk.low["order"].as_int::<i128>().map(|order| Value::Int(order + end));
            chunk.low.insert("order".into(), from_end.unwrap_or(order.into()));
        }
        let (label, tag) = (format!("{}{}{}", chunk.state, chunk.name(), chunk.fun), chunk.tag());

        // Salt passes over a dependent whose requisite is of a weaker kind than one that it has seen.
        let (mut urgency, mut strongest) = (order, Requisite::Onfail);
        for &(kind, then) in &self.nodes[node].after {
            let kind = if kind == Requisite::Prerequired { Requisite::Require } else { kind };
            if kind >= strongest {
                strongest = kind;
                urgency = urgency.min(numeric_order(&mut self.chunks[self.nodes[then].chunk], default_order));
            }
        }
        Rank { urgency, order, label, tag, node }
    }

    fn describe_cycle(&self) -> String {
        let describe = |node: usize| {
            let chunk = &self.chunks[self.nodes[node].chunk];
            let mut shown = map! { "SLS" => chunk.sls(), "ID" => &chunk.id };
            if chunk.name().as_str() != Some(&chunk.id) {
                shown.insert("NAME".into(), chunk.name().clone());
            }
            Value::Map(shown)
        };
        let edges = self.find_cycle().into_iter().map(|(first, edge)| {
            let (kind, then) = self.nodes[first].after[edge];
            let is_implied = kind == Requisite::Prerequired && !self.chunks[then].low.contains_key("require");
            let keyword = if is_implied { "prereq" } else { kind.keyword() };
            format!("({}, '{keyword}', {})", describe(then), describe(first))
        });
        edges.collect::<Vec<_>>().join(", ")
    }

    /// The first cycle that a walk in depth meets: each node, and which of its edges it leaves by.
    fn find_cycle(&self) -> Vec<(usize, usize)> {
        let mut done = vec![false; self.nodes.len()];
        let mut place_on_path = vec![None; self.nodes.len()];
        for start in 0..self.nodes.len() {
            let mut path = vec![(start, 0)];
            while let Some(&(node, edge)) = path.last() {
                let depth = path.len() - 1;
                place_on_path[node] = Some(depth);
                match self.nodes[node].after.get(edge) {
                    None => {
                        (done[node], place_on_path[node]) = (true, None);
                        path.pop();
                    }
                    Some(&(_, then)) if done[then] => path[depth].1 += 1,
                    Some(&(_, then)) => match place_on_path[then] {
                        Some(place) => return path.split_off(place),
                        None => path.push((then, 0)),
                    },
                }
            }
        }
        Vec::new()
    }

    fn into_ordered(mut self, sorted: &[usize]) -> Ordered {
        let real: Vec<_> = sorted.iter().copied().filter(|&node| node < self.chunks.len()).collect();
        let mut position = vec![0; real.len()];
        real.iter().enumerate().for_each(|(at, &chunk)| position[chunk] = at);
        let position_of = |node: usize| position[self.nodes[node].chunk];
        let chunks = real.iter().map(|&node| Chunk {
            requisites: self.nodes[node].before.iter().map(|&(kind, first)| (kind, position_of(first))).collect(),
            ..std::mem::take(&mut self.chunks[node])
        });
        Ordered { chunks: chunks.collect(), steps: sorted.iter().copied().map(position_of).collect() }
    }
}

/// Replaces `first`, `last` and any other `order` that is no number.
fn numeric_order(chunk: &mut Chunk, default_order: i128) -> f64 {
    let number = match chunk.low.get("order") {
        Some(Value::Int(order)) => return *order as f64,
        Some(Value::Float(order)) if !order.is_nan() => return *order,
        Some(Value::Bool(order)) => return f64::from(*order),
        Some(Value::Str(word)) if word == "first" => 0,
        Some(Value::Str(word)) if word == "last" => default_order.saturating_add(LAST),
        _ => default_order,
    };
    chunk.low.insert("order".into(), number.into());
    number as f64
}
