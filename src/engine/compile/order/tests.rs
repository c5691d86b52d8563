use indexmap::IndexSet;
use proptest::prelude::*;

use super::*;
use crate::base::testing::seeded;

fn chunk(sls: usize, id: usize, order: i32, requisites: &[(Requisite, Value)]) -> Chunk {
    let id = format!("s{id}");
    let mut low = map! { "name" => &id, "__sls__" => format!("f{sls}"), "order" => order };
    for (kind, reference) in requisites {
        crate::engine::compile::inverse::list_in(&mut low, &kind.keyword().into()).push(reference.clone());
    }
    Chunk { state: "test".into(), fun: "nop".into(), id, low, requisites: Vec::new() }
}

fn file(sls: usize) -> Value {
    map! { "sls" => format!("f{sls}") }.into()
}

#[test]
fn states_that_require_one_file_share_one_list() {
    let first = (0..2000).map(|id| chunk(0, id, 2, &[]));
    let second = (2000..4000).map(|id| chunk(1, id, 1, &[(Requisite::Require, file(0))]));
    let chunks = order(second.chain(first).collect(), &[], &mut Vec::new()).unwrap().chunks;
    let shared = &chunks[2000].requisites[0].1;
    assert_eq!(shared.iter().copied().collect::<HashSet<_>>(), (0..2000).collect());
    for chunk in &chunks[2000..] {
        assert!(matches!(&chunk.requisites[..], [(_, targets)] if Targets::ptr_eq(targets, shared)));
    }
}

/// Four files of three states. Most requisites point to an earlier file, so that most trees have no cycle.
fn any_tree() -> impl Strategy<Value = Vec<Chunk>> {
    let requisite = (prop::sample::select(&WRITTEN[..]), 0..60_usize, prop::option::of(0..3_usize));
    let states = prop::collection::vec((-1..8, prop::collection::vec(requisite, 0..3)), 12);
    let chunks = states.prop_map(|states| {
        let build = |(id, (order, requisites)): (usize, (i32, Vec<_>))| {
            let reference = |(kind, pick, state): (Requisite, usize, Option<usize>)| {
                let sls = match kind {
                    _ if pick == 0 => 3,
                    Requisite::Prereq => Some(id / 3 + 1).filter(|sls| *sls < 4)?,
                    _ => pick.checked_rem(id / 3)?,
                };
                Some((kind, state.map_or(file(sls), |state| format!("s{}", sls * 3 + state).into())))
            };
            chunk(id / 3, id, order, &requisites.into_iter().filter_map(reference).collect::<Vec<_>>())
        };
        states.into_iter().enumerate().map(build).collect::<Vec<_>>()
    });
    chunks.prop_shuffle()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn groups_change_neither_order_nor_requisites(chunks in any_tree()) {
        let outcome = |has_groups| order_with(chunks.clone(), &[], has_groups, &mut Vec::new()).map(|Ordered { chunks, steps }| {
            let single = |chunk: &Chunk| -> Vec<_> {
                let all = chunk.requisites.iter().flat_map(|(kind, all)| all.iter().map(|target| (*kind, *target)));
                // Those of a `prereq` are in the order in which their states were written.
                let mut all = Vec::from_iter(all.collect::<IndexSet<_>>());
                all.sort_by_key(|(kind, target)| (*kind == Requisite::Prerequired).then_some(*target));
                all
            };
            (steps, chunks.iter().map(|chunk| (chunk.low.clone(), single(chunk))).collect::<Vec<_>>())
        });
        prop_assert_eq!(outcome(true), outcome(false));
    }
}
