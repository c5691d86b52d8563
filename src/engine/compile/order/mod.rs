//! Resolves requisites, and puts chunks in the order in which Salt runs them.

mod cycle;
mod references;
#[cfg(test)]
mod tests;

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, HashMap, HashSet};

use references::Index;
pub use references::WRITTEN;

use super::fault::Fault;
use super::{Chunk, Requisite, Targets};
use crate::base::{Value, map};

/// Until a chunk is in order, this key has the requisites that a later argument of the same name has replaced.
pub const OVERRIDDEN: &str = "__overridden__";
/// How far `order: last` lies beyond the states that have no order.
const LAST: i128 = 1_000_000;

pub struct Ordered {
    pub chunks: Vec<Chunk>,
    /// Indices into `chunks`, as Salt lists them: the target of a `prereq` comes once more, for its dry run.
    pub steps: Vec<usize>,
}

/// The first nodes are the chunks, by index. The rest are the dry runs that `prereq` asks for, and groups.
#[derive(Default)]
struct Node {
    chunk: usize,
    dry_run: Option<usize>,
    /// A group stands between the chunks that one reference names and those that wait for them, so that the edges grow
    /// with the sum of their numbers and not with the product.
    is_group: bool,
    before: Vec<(Requisite, usize)>,
    after: Vec<Edge>,
}

#[derive(Clone, Copy)]
struct Edge {
    kind: Requisite,
    then: usize,
    /// How many edges were added before it.
    serial: usize,
}

struct Graph {
    chunks: Vec<Chunk>,
    nodes: Vec<Node>,
    /// By the address of the members' list.
    groups: HashMap<(Requisite, *const usize), usize>,
    /// For each edge that leaves a group, the lowest order among the nodes that wait, up to that one.
    lowest_orders: HashMap<usize, Vec<f64>>,
    edges: usize,
}

pub fn order(chunks: Vec<Chunk>, disabled: &[String], faults: &mut Vec<Fault>) -> Result<Ordered, Vec<String>> {
    let mut ordered = order_with(chunks, disabled, true, faults)?;
    if ordered.chunks.iter().any(|chunk| chunk.low.contains_key(OVERRIDDEN)) {
        add_overridden(&mut ordered.chunks, disabled);
    }
    Ok(ordered)
}

/// Salt never reads these, so they may name what does not exist or comes later. They count only where they do neither.
fn add_overridden(chunks: &mut [Chunk], disabled: &[String]) {
    let mut index = Index::new(chunks);
    for (position, chunk) in chunks.iter_mut().enumerate() {
        let overridden = chunk.low.shift_remove(OVERRIDDEN).unwrap_or_default();
        for (keyword, references) in overridden.as_list().unwrap_or_default().iter().filter_map(Value::as_map).flatten()
        {
            for reference in references.as_list().unwrap_or_default() {
                let alone = Chunk { low: map! { keyword.clone() => vec![reference.clone()] }, ..Chunk::default() };
                let found = index.resolve(&alone, disabled).unwrap_or_default().into_iter();
                chunk.requisites.extend(found.filter(|(_, targets)| targets.iter().all(|target| *target < position)));
            }
        }
    }
}

fn order_with(
    chunks: Vec<Chunk>,
    disabled: &[String],
    has_groups: bool,
    faults: &mut Vec<Fault>,
) -> Result<Ordered, Vec<String>> {
    let mut index = Index::new(&chunks);
    let nodes = (0..chunks.len()).map(|chunk| Node { chunk, ..Node::default() }).collect();
    let mut graph = Graph { chunks, nodes, groups: HashMap::new(), lowest_orders: HashMap::new(), edges: 0 };
    let (mut errors, mut default_order) = (Vec::new(), 1);
    for chunk in 0..graph.chunks.len() {
        match index.resolve(&graph.chunks[chunk], disabled) {
            Ok(found) => graph.link_all(chunk, &found, has_groups),
            Err(error) => errors.push(error),
        }
        if let Some(&Value::Int(order)) = graph.chunks[chunk].low.get("order")
            && order >= default_order
        {
            default_order = order.saturating_add(100);
        }
    }
    let sorted = graph.sort(default_order);
    if sorted.len() < graph.nodes.iter().filter(|node| !node.is_group).count() {
        // Which cycle Salt names depends on the order of the single edges.
        if !graph.groups.is_empty() {
            return order_with(graph.chunks, disabled, false, faults);
        }
        errors.push(format!("Recursive requisites were found: {}", graph.describe_cycle()));
        faults.extend(graph.locate_cycle());
    }
    faults.append(&mut index.faults);
    if errors.is_empty() { Ok(graph.into_ordered(&sorted)) } else { Err(errors) }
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
        self.nodes[first].after.push(Edge { kind, then, serial: self.edges });
        self.nodes[then].before.push((kind, first));
        self.edges += 1;
    }

    fn link_all(&mut self, chunk: usize, requisites: &[(Requisite, Targets)], has_groups: bool) {
        let mut linked = HashSet::new();
        for &(kind, ref targets) in requisites {
            let group = (has_groups && targets.len() > 1).then(|| [self.group_of(kind, targets)]);
            for &other in group.as_ref().map_or(&targets[..], |group| group) {
                if linked.insert((kind, other)) {
                    self.link(chunk, kind, other);
                }
            }
        }
    }

    /// A `prereq` has two: the one that is returned, which its targets wait for, and after it one for their dry runs.
    fn group_of(&mut self, kind: Requisite, members: &Targets) -> usize {
        let node = *self.groups.entry((kind, members.as_ptr())).or_insert(self.nodes.len());
        if node < self.nodes.len() {
            return node;
        }
        self.nodes.push(Node { is_group: true, ..Node::default() });
        if kind != Requisite::Prereq {
            members.iter().for_each(|&member| self.add_edge(member, kind, node));
            return node;
        }
        self.nodes[node].dry_run = Some(node + 1);
        self.nodes.push(Node { is_group: true, ..Node::default() });
        for &member in members.iter() {
            let dry_run = self.dry_run_of(member);
            self.add_edge(dry_run, kind, node + 1);
            self.add_edge(node, Requisite::Prerequired, member);
        }
        node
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

    /// The nodes in order, less the groups and those that a cycle holds up.
    fn sort(&mut self, default_order: i128) -> Vec<usize> {
        let mut waiting: Vec<_> = self.nodes.iter().map(|node| node.before.len()).collect();
        let free = (0..waiting.len()).filter(|&node| waiting[node] == 0);
        let mut ready: BinaryHeap<_> = free.map(|node| Reverse(self.rank(node, default_order))).collect();
        let mut sorted = Vec::with_capacity(waiting.len());
        while let Some(Reverse(Rank { node, .. })) = ready.pop() {
            sorted.push(node);
            let mut passed = vec![node];
            while let Some(node) = passed.pop() {
                for edge in 0..self.nodes[node].after.len() {
                    let then = self.nodes[node].after[edge].then;
                    waiting[then] -= 1;
                    match (waiting[then], self.nodes[then].is_group) {
                        (0, true) => passed.push(then),
                        (0, false) => ready.push(Reverse(self.rank(then, default_order))),
                        _ => {}
                    }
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
        Rank { urgency: order.min(self.lowest_order_after(node, default_order)), order, label, tag, node }
    }

    /// Salt passes over a dependent whose requisite is of a weaker kind than one that it has seen.
    fn lowest_order_after(&mut self, node: usize, default_order: i128) -> f64 {
        let strength = |edge: &Edge| if edge.kind == Requisite::Prerequired { Requisite::Require } else { edge.kind };
        let (mut lowest, mut strongest) = (f64::INFINITY, Requisite::Onfail);
        for at in 0..self.nodes[node].after.len() {
            let edge = self.nodes[node].after[at];
            if strength(&edge) < strongest {
                continue;
            }
            strongest = strength(&edge);
            lowest = lowest.min(if self.nodes[edge.then].is_group {
                let stronger = self.nodes[node].after[at..].iter().find(|later| strength(later) > strongest);
                self.lowest_order_in(edge.then, stronger.map_or(usize::MAX, |edge| edge.serial), default_order)
            } else {
                numeric_order(&mut self.chunks[self.nodes[edge.then].chunk], default_order)
            });
        }
        lowest
    }

    /// Of the nodes that began to wait for a group before the edge with this serial was added.
    fn lowest_order_in(&mut self, group: usize, serial: usize, default_order: i128) -> f64 {
        let (lowest, edges) = (self.lowest_orders.entry(group).or_default(), &self.nodes[group].after);
        for edge in &edges[lowest.len()..] {
            let order = numeric_order(&mut self.chunks[self.nodes[edge.then].chunk], default_order);
            lowest.push(lowest.last().map_or(order, |so_far| order.min(*so_far)));
        }
        lowest[..edges.partition_point(|edge| edge.serial < serial)].last().copied().unwrap_or(f64::INFINITY)
    }

    fn into_ordered(mut self, sorted: &[usize]) -> Ordered {
        let real: Vec<_> = sorted.iter().copied().filter(|&node| node < self.chunks.len()).collect();
        let mut position = vec![0; real.len()];
        real.iter().enumerate().for_each(|(at, &chunk)| position[chunk] = at);
        let position_of = |node: usize| position[self.nodes[node].chunk];
        let members = |node: usize| match &self.nodes[node] {
            Node { is_group: true, before, .. } => before.iter().map(|(_, member)| *member).collect(),
            _ => vec![node],
        };
        let targets: Vec<Targets> =
            (0..self.nodes.len()).map(|node| members(node).into_iter().map(position_of).collect()).collect();
        let chunks = real.iter().map(|&node| Chunk {
            requisites: self.nodes[node].before.iter().map(|&(kind, first)| (kind, targets[first].clone())).collect(),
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
