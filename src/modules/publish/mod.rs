//! Salt's `publish` module: a minion has others run a function, or the master a runner, as `peer` and `peer_run` allow.

use crate::base::{Result, Value, yaml};
use crate::engine::{Ctx, PeerRequest, PeerWork, Seconds, Unsupported, args, functions};

args! {
    struct Work {
        /// The function.
        fun: String,
        /// Its arguments.
        arg: Value = None,
    }

    struct Others {
        /// Which minions.
        tgt: String,
        work: Work,
        /// The kind of target.
        tgt_type: String = "glob",
        _returner: Unsupported = "",
        /// How long to wait for their answers.
        timeout: Seconds = 5,
    }
}

functions! {
    /// Have other minions run a function, and return the results that come in time.
    struct Publish as "publish.publish" => publish { others: Others, _via_master: Unsupported = None }

    /// The same, with each result under `ret`.
    struct FullData as "publish.full_data" => full_data { others: Others }

    /// Have the master run a runner.
    struct Runner as "publish.runner" => runner { work: Work, _timeout: crate::engine::Ignored = 5 }
}

impl Work {
    fn ask(self, cx: &Ctx, target: String, work: PeerWork) -> Result<Value> {
        let arguments = match self.arg.as_str().map_or(self.arg.clone(), yaml::load_word) {
            Value::Null => Vec::new(),
            Value::List(all) => all,
            one => vec![one],
        };
        cx.upstream.ask_peer(PeerRequest { target, function: self.fun, arguments, work })
    }
}

fn full_data(FullData { others }: FullData, cx: &Ctx) -> Result<Value> {
    others.work.ask(cx, others.tgt, PeerWork::Everyone { target_type: others.tgt_type, timeout: others.timeout.0 })
}

fn publish(Publish { others, .. }: Publish, cx: &Ctx) -> Result<Value> {
    let all = full_data(FullData { others }, cx)?;
    Ok(Value::Map(
        all.as_map().into_iter().flatten().map(|(id, it)| (id.clone(), it.get("ret").cloned().into())).collect(),
    ))
}

fn runner(args: Runner, cx: &Ctx) -> Result<Value> {
    args.work.ask(cx, String::new(), PeerWork::Runner)
}
