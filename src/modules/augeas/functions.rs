//! `augeas.*`

use super::system::{Session, quoted};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, OneOrMany, Rest, functions};

functions! {
    struct Lenses {
        /// Folders of further lenses, with colons between them.
        load_path: Option<String> = None,
    }

    /// Run commands, and save the files.
    struct Execute as "augeas.execute" => execute {
        /// The path that the commands' are below.
        context: Option<String> = None,
        /// The lens of that file.
        lens: Option<String> = None,
        /// Each is `set`, `setm`, `mv`, `ins` or `rm`, with its words.
        commands: OneOrMany<String> = None,
        lenses: Lenses,
    }

    /// Set values.
    struct SetValue as "augeas.setvalue" => set_value {
        /// A path and its value, again and again.
        args: Rest<String>,
        /// The path that those are below.
        prefix: Option<String> = None,
        lenses: Lenses,
    }

    /// Return the matching paths, with their values.
    struct Match as "augeas.match", Reads => matching {
        /// A path expression.
        path: String,
        /// Only those with this value.
        value: String = "",
        lenses: Lenses,
    }

    /// Return a node's value.
    struct Get as "augeas.get", Reads => get {
        /// Its path.
        path: String,
        /// A further part of that.
        value: String = "",
        lenses: Lenses,
    }

    struct Node {
        /// Its path.
        path: String,
        lenses: Lenses,
    }

    /// Return a node's children. One that has its own ends with a slash.
    struct List as "augeas.ls", Reads => list { node: Node }

    /// Return a node and all below it.
    struct Tree as "augeas.tree", Reads => tree { node: Node }

    /// Remove the matching nodes.
    struct Remove as "augeas.remove" => remove { node: Node }
}

impl Lenses {
    fn session(&self) -> Session<'_> {
        Session {
            load_path: self.load_path.iter().flat_map(|all| all.split(':')).map(Into::into).collect(),
            ..Session::default()
        }
    }

    /// Each match, with whether it has children.
    fn matches(&self, path: &str) -> Result<Vec<(String, Value, bool)>> {
        let mut found = Vec::<(String, Value, bool)>::new();
        for (path, value) in self.session().tree(path)? {
            match found.last_mut().filter(|last| path.to_string().starts_with(&format!("{}/", last.0))) {
                Some(parent) => parent.2 = true,
                None => found.push((path.to_string(), value, false)),
            }
        }
        Ok(found)
    }
}

fn execute(args: Execute, cx: &Ctx) -> Result<Map> {
    let session = Session { context: args.context.as_deref(), lens: args.lens.as_deref(), ..args.lenses.session() };
    let commands = args.commands.0.iter().map(|command| session.translate(command)).collect::<Result<Vec<_>>>()?;
    session.perform(cx.host(), &commands).map(|_| map! { "retval" => true })
}

fn set_value(args: SetValue, cx: &Ctx) -> Result<Map> {
    let (pairs, []) = args.args.0.as_chunks() else {
        return Err(Error::invocation("Uneven number of path/value arguments"));
    };
    let whole = |path: &str| {
        args.prefix.iter().fold(path.into(), |path: String, it| {
            format!("{}/{}", it.trim_end_matches('/'), path.trim_start_matches('/'))
        })
    };
    let commands: Vec<_> =
        pairs.iter().map(|[path, value]| format!("set {} {}", quoted(&whole(path)), quoted(value))).collect();
    args.lenses.session().perform(cx.host(), &commands).map(|_| map! { "retval" => true })
}

fn matching(args: Match, _: &Ctx) -> Result<Map> {
    let all = args.lenses.matches(&args.path)?.into_iter().map(|(path, value, _)| (path.into(), value));
    Ok(all.filter(|(_, value)| args.value.is_empty() || value.as_str() == Some(&args.value)).collect())
}

fn get(args: Get, _: &Ctx) -> Result<Map> {
    let path = format!("{}/{}", args.path.trim_end_matches('/'), args.value.trim_matches('/'))
        .trim_end_matches('/')
        .to_owned();
    match &args.lenses.matches(&path)?[..] {
        [] => Ok(map! { path => "" }),
        [(_, value, _)] => Ok(map! { path => value.clone() }),
        _ => Err(Error::execution(format!("{path} matches several nodes"))),
    }
}

fn list(List { node }: List, _: &Ctx) -> Result<Map> {
    let above = format!("{}/", node.path.trim_end_matches('/'));
    let entry = |(path, value, has_children): (String, Value, bool)| {
        ([path.strip_prefix(&above).unwrap_or(&path), if has_children { "/" } else { "" }].concat().into(), value)
    };
    Ok(node.lenses.matches(&format!("{above}*"))?.into_iter().map(entry).collect())
}

fn tree(Tree { node }: Tree, _: &Ctx) -> Result<Map> {
    node.lenses.session().tree(node.path.trim_end_matches('/'))
}

fn remove(Remove { node }: Remove, cx: &Ctx) -> Result<Map> {
    let count = node.lenses.session().tree(&node.path)?.len();
    node.lenses
        .session()
        .perform(cx.host(), &[format!("rm {}", quoted(&node.path))])
        .map(|_| map! { "retval" => true, "count" => count })
}
