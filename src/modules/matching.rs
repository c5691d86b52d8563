//! `match.*`: ask whether a target expression selects this host.

use crate::engine::{Ctx, Entry, Function, OneOrMany, Rest, args};
use crate::target::Kind;
use crate::value::merge::recursive_with;
use crate::value::{Error, ErrorKind, Map, Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Compound>(),
    Entry::of::<Glob>(),
    Entry::of::<Pcre>(),
    Entry::of::<List>(),
    Entry::of::<Grain>(),
    Entry::of::<GrainPcre>(),
    Entry::of::<Pillar>(),
    Entry::of::<PillarPcre>(),
    Entry::of::<Subnet>(),
    Entry::of::<FilterBy>(),
    Entry::of::<SearchBy>(),
    Entry::of::<Ifelse>(),
];

args! {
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
    struct Compound as "match.compound", Reads { target: ById }

    /// Tell whether a glob matches the id.
    struct Glob as "match.glob", Reads { target: ById }

    /// Tell whether a regular expression matches the id.
    struct Pcre as "match.pcre", Reads { target: ById }

    /// Tell whether the id is in a list.
    struct List as "match.list", Reads { target: ById }

    /// Tell whether a glob matches a grain.
    struct Grain as "match.grain", Reads { target: ByData }

    /// Tell whether a regular expression matches a grain.
    struct GrainPcre as "match.grain_pcre", Reads { target: ByData }

    /// Tell whether a glob matches a value of the pillar.
    struct Pillar as "match.pillar", Reads { target: ByData }

    /// Tell whether a regular expression matches a value of the pillar.
    struct PillarPcre as "match.pillar_pcre", Reads { target: ByData }

    /// Tell whether the host has an address, or one in a network.
    struct Subnet as "match.ipcidr", Reads {
        /// The address or network.
        tgt: String,
    }

    /// Pick the first value of a map whose key matches.
    struct FilterBy as "match.filter_by", Reads {
        /// Expressions and their values.
        lookup: Map,
        choice: Choice,
        /// The key to use if none matches.
        default: Value = "default",
    }

    /// List the keys of a map under which an expression matches.
    struct SearchBy as "match.search_by", Reads {
        /// Names, each with a list of expressions.
        lookup: Map,
        matcher: Matcher,
    }

    /// Return the value after the first expression that matches, or else the last argument.
    struct Ifelse as "match.ifelse", Reads {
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

macro_rules! matchers {
    ($($kind:ident),*) => {$(
        impl Function for $kind {
            type Output = bool;

            fn call(self, cx: &Ctx) -> Result<bool> {
                self.target.matches(cx, Kind::$kind)
            }
        }
    )*};
}
matchers!(Compound, Glob, Pcre, List, Grain, GrainPcre, Pillar, PillarPcre);

impl Function for Subnet {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        selects(cx, None, &self.tgt, Kind::Subnet, ":")
    }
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

impl Function for FilterBy {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        for (expression, value) in &self.lookup {
            if self.choice.matcher.matches(cx, expression)? {
                return self.choice.merged_into(value);
            }
        }
        Ok(self.lookup.get(&self.default).cloned().unwrap_or_default())
    }
}

impl Function for SearchBy {
    type Output = Option<Vec<Value>>;

    fn call(self, cx: &Ctx) -> Result<Self::Output> {
        let mut names = Vec::new();
        for (name, expressions) in &self.lookup {
            for expression in expressions.as_list().unwrap_or(std::slice::from_ref(expressions)) {
                names.extend(self.matcher.matches(cx, expression)?.then(|| name.clone()));
            }
        }
        Ok((!names.is_empty()).then_some(names))
    }
}

impl Function for Ifelse {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let (pairs, [default]) = self.args.0.as_chunks::<2>() else {
            return Err(Error::invocation("The ifelse function must have an odd number of arguments!"));
        };
        for [condition, value] in pairs {
            if condition.as_bool().map_or_else(|| self.choice.matcher.matches(cx, condition), Ok)? {
                return self.choice.merged_into(value);
            }
        }
        Ok(default.clone())
    }
}
