//! `master_tops`: states that a program, or the tree's `_tops`, gives a host beside the top file.

use super::Ctx;
use super::extensions::Kind;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map, yaml};

/// The SLS names by environment. `cx` has the host's id and grains, and the master's settings. A source that fails is
/// an error, though Salt only logs it: the host would get a part of its states, and report success.
pub fn find(cx: &Ctx) -> Result<Map> {
    let mut all = Map::new();
    for (name, setting) in cx.opts.get("master_tops").and_then(Value::as_map).into_iter().flatten() {
        let function = format!("{name}.top");
        let found = if name.as_str() == Some("ext_nodes") && !cx.may_be_extension(Kind::Tops, &function) {
            ext_nodes(cx, &setting.to_string())
        } else {
            let grains = cx.grains.all()?;
            let opts = map! { "id" => cx.id, "grains" => grains.clone(), "saltenv" => cx.opts.get("saltenv").cloned() };
            cx.call_extension(
                Kind::Tops,
                &function,
                vec![Argument::named("opts", opts), Argument::named("grains", grains)],
            )
        };
        for (saltenv, names) in
            found.map_err(|error| error.at(format_args!("master_tops: {name}")))?.as_map().into_iter().flatten()
        {
            if let Value::List(known) = all.entry(saltenv.clone()).or_insert(Value::List(Vec::new())) {
                known.extend(names.as_list().unwrap_or(std::slice::from_ref(names)).iter().cloned());
            }
        }
    }
    Ok(all)
}

fn ext_nodes(cx: &Ctx, command: &str) -> Result<Value> {
    if cx.id.starts_with('-') {
        return Err(Error::execution(format!("the id {:?} would be taken for an option", cx.id)));
    }
    let mut words = shlex::split(command).ok_or_else(|| Error::config("its command leaves a quote open"))?;
    words.push(cx.id.into());
    let done =
        cx.call_built_in("cmd.run_all", vec![Argument::positional(words), Argument::named("python_shell", false)])?;
    let field = |name| done.get(name).map(Value::to_string).unwrap_or_default();
    if field("retcode") != "0" {
        return Err(Error::execution(format!(
            "the command exited with status {}: {}",
            field("retcode"),
            field("stderr")
        )));
    }
    let node = yaml::load(&field("stdout"), "the command's output")?;
    let classes = match (&node, node.get("classes")) {
        (_, Some(Value::Map(classes))) => classes.keys().cloned().collect(),
        (_, Some(classes @ Value::List(_))) => classes.clone(),
        (Value::Map(_) | Value::Null, None | Some(Value::Null)) => return Ok(Value::Null),
        _ => return Err(Error::execution("the command must print a map whose `classes` is a list or a map")),
    };
    Ok(map! { node.get("environment").map_or("base".into(), Value::to_string) => classes }.into())
}
