//! Names the states that wait for each other.

use super::{Edge, Graph};
use crate::base::{Value, map};
use crate::engine::compile::Requisite;
use crate::engine::compile::fault::Fault;

impl Graph {
    pub(super) fn describe_cycle(&self) -> String {
        let describe = |node: usize| {
            let chunk = &self.chunks[self.nodes[node].chunk];
            let mut shown = map! { "SLS" => chunk.sls(), "ID" => &chunk.id };
            if chunk.name().as_str() != Some(&chunk.id) {
                shown.insert("NAME".into(), chunk.name().clone());
            }
            Value::Map(shown)
        };
        let edges = self.find_cycle().into_iter().map(|(first, edge)| {
            let Edge { kind, then, .. } = self.nodes[first].after[edge];
            let is_implied = kind == Requisite::Prerequired && !self.chunks[then].low.contains_key("require");
            let keyword = if is_implied { "prereq" } else { kind.keyword() };
            format!("({}, '{keyword}', {})", describe(then), describe(first))
        });
        edges.collect::<Vec<_>>().join(", ")
    }

    pub(super) fn locate_cycle(&self) -> impl Iterator<Item = Fault> {
        self.find_cycle().into_iter().map(|(first, edge)| {
            let Edge { kind, then, .. } = self.nodes[first].after[edge];
            let [waiting, awaited] = [then, first].map(|node| &self.chunks[self.nodes[node].chunk]);
            let remark = format!("'{}' waits for '{}'", waiting.id, awaited.id);
            Fault::new(|key| waiting.low.get(key), &[&waiting.id, kind.keyword()], remark)
        })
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
                match self.nodes[node].after.get(edge).map(|edge| edge.then) {
                    None => {
                        (done[node], place_on_path[node]) = (true, None);
                        path.pop();
                    }
                    Some(then) if done[then] => path[depth].1 += 1,
                    Some(then) => match place_on_path[then] {
                        Some(place) => return path.split_off(place),
                        None => path.push((then, 0)),
                    },
                }
            }
        }
        Vec::new()
    }
}
