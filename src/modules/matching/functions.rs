//! `match.*`: ask whether a target expression selects this host.

use crate::base::target::Kind;
use crate::base::value::merge::recursive_with;
use crate::base::{Error, ErrorKind, Map, Result, Value};
use crate::engine::{Ctx, OneOrMany, Rest, functions};

functions! {
    struct ById {
        /// The expression.
        tgt: OneOrMany<String>,
        /// An id to try instead of the host's own.
        minion_id: Option<String> = None,
    }

    struct ByData {
        /// A path and a pattern, such as `os:Deb*`.
        tgt: String,
        /// What separates the steps of the path, and the pattern.
        delimiter: String = ":",
    }

    struct Matcher {
        /// The type of the expressions, such as `glob` or `grain`.
        tgt_type: String = "compound",
        /// An id to try instead of the host's own.
        minion_id: Option<String> = None,
    }

    struct Choice {
        matcher: Matcher,
        /// A map to merge into a value that is picked by a match.
        merge: Option<Map> = None,
        /// Add to lists instead of replacing them.
        merge_lists: bool = false,
    }

    /// Tell whether a compound expression matches.
    struct Compound as "match.compound", Reads => compound { target: ById }

    /// Tell whether a glob matches the id.
    struct Glob as "match.glob", Reads => glob { target: ById }

    /// Tell whether a regular expression matches the id.
    struct Pcre as "match.pcre", Reads => pcre { target: ById }

    /// Tell whether the id is in a list.
    struct List as "match.list", Reads => list { target: ById }

    /// Tell whether a glob matches a grain.
    struct Grain as "match.grain", Reads => grain { target: ByData }

    /// Tell whether a regular expression matches a grain.
    struct GrainPcre as "match.grain_pcre", Reads => grain_pcre { target: ByData }

    /// Tell whether a glob matches a value of the pillar.
    struct Pillar as "match.pillar", Reads => pillar { target: ByData }

    /// Tell whether a regular expression matches a value of the pillar.
    struct PillarPcre as "match.pillar_pcre", Reads => pillar_pcre { target: ByData }

    /// Tell whether the host has an address, or one in a network.
    struct Subnet as "match.ipcidr", Reads => subnet {
        /// The address or network.
        tgt: String,
    }

    /// Pick the first value of a map whose key matches.
    struct FilterBy as "match.filter_by", Reads => filter_by {
        /// Expressions and their values.
        lookup: Map,
        choice: Choice,
        /// The key to use if none matches.
        default: Value = "default",
    }

    /// List the keys of a map under which an expression matches.
    struct SearchBy as "match.search_by", Reads => search_by {
        /// Names, each with a list of expressions.
        lookup: Map,
        matcher: Matcher,
    }

    /// Return the value after the first expression that matches, or else the last argument.
    struct Ifelse as "match.ifelse", Reads => ifelse {
        /// Pairs of an expression or a boolean and a value, and then the default.
        args: Rest<Value>,
        choice: Choice,
    }
}

/// As in Salt, a faulty expression is logged and matches nothing.
fn selects(cx: &Ctx, id: Option<&str>, expression: &str, kind: Kind, delimiter: &str) -> Result<bool> {
    cx.matches(id.unwrap_or(cx.id), expression, kind, delimiter).or_else(|error| match error.kind {
        ErrorKind::Usage | ErrorKind::NoMatch => {
            log::error!("'{expression}' matches nothing: {error}");
            Ok(false)
        }
        _ => Err(error),
    })
}

impl ById {
    fn matches(&self, cx: &Ctx, kind: Kind) -> Result<bool> {
        let expression = self.tgt.0.join(if kind == Kind::List { "," } else { " " });
        selects(cx, self.minion_id.as_deref(), &expression, kind, ":")
    }
}

impl ByData {
    fn matches(&self, cx: &Ctx, kind: Kind) -> Result<bool> {
        selects(cx, None, &self.tgt, kind, &self.delimiter)
    }
}

fn compound(args: Compound, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::Compound)
}

fn glob(args: Glob, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::Glob)
}

fn pcre(args: Pcre, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::Pcre)
}

fn list(args: List, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::List)
}

fn grain(args: Grain, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::Grain)
}

fn grain_pcre(args: GrainPcre, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::GrainPcre)
}

fn pillar(args: Pillar, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::Pillar)
}

fn pillar_pcre(args: PillarPcre, cx: &Ctx) -> Result<bool> {
    args.target.matches(cx, Kind::PillarPcre)
}

fn subnet(args: Subnet, cx: &Ctx) -> Result<bool> {
    selects(cx, None, &args.tgt, Kind::Subnet, ":")
}

impl Matcher {
    fn matches(&self, cx: &Ctx, expression: &Value) -> Result<bool> {
        let kind = Kind::from_name(self.tgt_type.trim_end_matches('_'))?;
        selects(cx, self.minion_id.as_deref(), &expression.to_string(), kind, ":")
    }
}

impl Choice {
    fn merged_into(self, picked: &Value) -> Result<Value> {
        match (picked.clone(), self.merge.filter(|merge| !merge.is_empty())) {
            (picked, None) => Ok(picked),
            (Value::Null, Some(merge)) => Ok(merge.into()),
            (Value::Map(mut picked), Some(merge)) => {
                recursive_with(&mut picked, merge, self.merge_lists);
                Ok(picked.into())
            }
            (other, _) => Err(Error::execution(format!("cannot merge into {}", other.kind()))),
        }
    }
}

fn filter_by(args: FilterBy, cx: &Ctx) -> Result<Value> {
    for (expression, value) in &args.lookup {
        if args.choice.matcher.matches(cx, expression)? {
            return args.choice.merged_into(value);
        }
    }
    Ok(args.lookup.get(&args.default).cloned().unwrap_or_default())
}

fn search_by(args: SearchBy, cx: &Ctx) -> Result<Option<Vec<Value>>> {
    let mut names = Vec::new();
    for (name, expressions) in &args.lookup {
        for expression in expressions.as_list().unwrap_or(std::slice::from_ref(expressions)) {
            names.extend(args.matcher.matches(cx, expression)?.then(|| name.clone()));
        }
    }
    Ok((!names.is_empty()).then_some(names))
}

fn ifelse(args: Ifelse, cx: &Ctx) -> Result<Value> {
    let (pairs, [default]) = args.args.0.as_chunks::<2>() else {
        return Err(Error::invocation("The ifelse function must have an odd number of arguments!"));
    };
    for [condition, value] in pairs {
        if condition.as_bool().map_or_else(|| args.choice.matcher.matches(cx, condition), Ok)? {
            return args.choice.merged_into(value);
        }
    }
    Ok(default.clone())
}
