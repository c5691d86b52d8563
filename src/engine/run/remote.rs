//! Over SSH the controller compiles the chunks, and the host runs them.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::base::{Error, Result, Value};
use crate::engine::compile::{Chunk, Requisite, Targets};
use crate::engine::remote::{CallContext, RemoteHost, States};
use crate::engine::{Ctx, run};

/// Lets the host have what the chunks name, and sends them.
pub fn send(cx: &Ctx, host: &dyn RemoteHost, chunks: Vec<Chunk>) {
    let (context, mut by_saltenv) = (cx.call_context(), HashMap::new());
    for chunk in &chunks {
        let in_saltenv = |saltenv: &String| Arc::new(CallContext { saltenv: saltenv.clone(), ..context.clone() });
        let context = by_saltenv.entry(run::saltenv(chunk, cx)).or_insert_with_key(in_saltenv);
        host.allow_state(&chunk.id, &chunk.function(), &chunk.low, context);
        for (function, arguments) in run::calls(chunk) {
            host.allow_call(&function, &arguments, context);
        }
    }
    let chunks = pack(chunks);
    host.send_states(States { secrets: cx.secrets.within(&chunks).to_value(), chunks, context });
}

pub fn receive(cx: &Ctx, States { chunks, secrets, context }: States) -> Result<Vec<Chunk>> {
    cx.secrets.add_all(&secrets);
    cx.resume_templates(&context)?;
    unpack(chunks).ok_or_else(|| Error::protocol("the controller's states have an unknown shape"))
}

/// A list of targets that chunks share travels once, and is shared again on arrival.
fn pack(chunks: Vec<Chunk>) -> Value {
    let mut lists = IndexMap::<*const usize, Targets>::new();
    let mut pack_one = |Chunk { state, fun, id, low, requisites }| {
        let requisites = requisites.into_iter().map(|(kind, targets): (Requisite, Targets)| {
            vec![kind as usize, lists.insert_full(targets.as_ptr(), targets).0]
        });
        Value::List(vec![state.into(), fun.into(), id.into(), low.into(), requisites.collect()])
    };
    let chunks = chunks.into_iter().map(&mut pack_one).collect();
    Value::List(vec![chunks, lists.values().map(|targets| targets.to_vec()).collect()])
}

fn unpack(packed: Value) -> Option<Vec<Chunk>> {
    let Value::List(parts) = packed else { return None };
    let [Value::List(chunks), Value::List(lists)] = <[_; 2]>::try_from(parts).ok()? else { return None };
    let numbers = |list: &Value| list.as_list()?.iter().map(Value::as_int).collect::<Option<Targets>>();
    let lists: Vec<_> = lists.iter().map(numbers).collect::<Option<_>>()?;
    let requisite = |pair: &Value| match *numbers(pair)? {
        [kind, list] => Some((*Requisite::ALL.get(kind)?, lists.get(list)?.clone())),
        _ => None,
    };
    let unpack_one = |chunk| {
        let Value::List(fields) = chunk else { return None };
        let [Value::Str(state), Value::Str(fun), Value::Str(id), Value::Map(low), Value::List(requisites)] =
            <[_; 5]>::try_from(fields).ok()?
        else {
            return None;
        };
        Some(Chunk { state, fun, id, low, requisites: requisites.iter().map(requisite).collect::<Option<_>>()? })
    };
    chunks.into_iter().map(unpack_one).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::{any_value, seeded};

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn chunks_arrive_whole_and_still_share_their_targets(id: String, value in any_value(), targets in vec(0..9usize, 0..5)) {
            let targets = Targets::from(targets);
            let chunk = |kind| Chunk {
                state: "file".into(),
                fun: "managed".into(),
                id: id.clone(),
                low: map! { "context" => value.clone() },
                requisites: vec![(kind, targets.clone())],
            };
            let sent = Requisite::ALL.map(chunk).to_vec();
            let arrived = unpack(pack(sent.clone())).unwrap();
            prop_assert!(Arc::ptr_eq(&arrived[0].requisites[0].1, &arrived[1].requisites[0].1));
            prop_assert_eq!(arrived, sent);
        }
    }
}
