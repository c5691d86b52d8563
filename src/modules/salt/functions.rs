//! `saltutil.cmd`, `saltutil.runner` and `saltutil.wheel`.

use super::runners::Named;
use super::{Hosts, arguments, orchestrate};
use crate::base::job::HostResult;
use crate::base::{Map, Result, Value, map};
use crate::engine::orchestrator::{Family, MasterAnswer};
use crate::engine::{Ctx, Keywords, OneOrMany, Rest, Seconds, functions};

functions! {
    /// On a master or a controller: run a function on hosts. One that does not answer has `failed` in place of `ret`.
    struct Cmd as "saltutil.cmd" => cmd {
        /// Which hosts.
        tgt: Value,
        /// The function.
        fun: String,
        /// Its arguments.
        arg: OneOrMany<Value> = None,
        /// How long minions have to answer.
        timeout: Option<Seconds> = None,
        /// The kind of target.
        tgt_type: String = "glob",
        /// The minions' returners.
        ret: Value = None,
        /// The function's keywords.
        kwarg: Option<Map> = None,
        /// The roster's hosts, in place of minions.
        ssh: bool = false,
        /// Only so many at once: a number, or a percentage.
        batch: Option<String> = None,
        /// Only so many of those that answer, chosen at random.
        subset: Option<u32> = None,
    }

    /// On a master or a controller: run a runner.
    struct Runner as "saltutil.runner", Reads => runner {
        named: Named,
        /// Answer with `return`, `success` and `jid`.
        full_return: bool = false,
    }

    /// On a master: run a wheel function, and answer with `return`, `success` and `jid`.
    struct Wheel as "saltutil.wheel" => wheel {
        /// The function.
        name: String,
        /// Its arguments.
        args: Rest<Value>,
        /// Its keywords.
        kwargs: Keywords,
    }
}

fn cmd(args: Cmd, cx: &Ctx) -> Result<Map> {
    let Cmd { tgt, fun, arg, timeout, tgt_type, ret, kwarg, ssh, batch, subset } = args;
    let (roster, failhard, ret_config, ret_kwargs) = Default::default();
    let hosts = Hosts { tgt, tgt_type, ssh, roster, timeout, batch, subset, failhard, ret, ret_config, ret_kwargs };
    let step = hosts.step(cx, &fun, arguments(&arg.0, kwarg.as_ref()))?;
    let results = orchestrate(cx, |it| it.run_step(&step))?;
    let entry = |result: HostResult| match result.retcode {
        Some(retcode) => (
            result.id.into(),
            map! { "ret" => result.value, "retcode" => retcode, "jid" => results.jid.as_ref() }.into(),
        ),
        None => (result.id.into(), map! { "failed" => true }.into()),
    };
    Ok(results.hosts.into_iter().map(entry).collect())
}

fn whole(MasterAnswer { jid, value, is_success }: MasterAnswer) -> Value {
    map! { "jid" => jid, "return" => value, "success" => is_success }.into()
}

fn runner(args: Runner, cx: &Ctx) -> Result<Value> {
    let answer = orchestrate(cx, |it| it.call(args.named.call(Family::Runner)))?;
    Ok(if args.full_return { whole(answer) } else { answer.value })
}

fn wheel(args: Wheel, cx: &Ctx) -> Result<Value> {
    let arguments = [arguments(&args.args.0, None), args.kwargs.0].concat();
    let call = crate::engine::orchestrator::MasterCall { family: Family::Wheel, function: args.name, arguments };
    orchestrate(cx, |it| it.call(call)).map(whole)
}
