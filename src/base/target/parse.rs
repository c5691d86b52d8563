//! Turns an expression into tests. What Salt would log and then treat as no match is an error here, because under
//! `not` a mistake that matches nothing matches everything.

use std::iter::Peekable;
use std::net::IpAddr;

use indexmap::IndexSet;
use ipnet::IpNet;

use super::subdict::Query;
use super::{Kind, Options, Target, Test, address_grain};
use crate::base::pattern::Regex;
use crate::base::{Error, ErrorKind, Result, Value, text};

/// Of parentheses, `not` and nodegroups together.
const MAX_DEPTH: usize = 64;
/// Of words and listed ids, after nodegroups are expanded.
const MAX_TERMS: usize = 200_000;
const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

type Words = Peekable<std::vec::IntoIter<String>>;

pub fn target(expression: &str, kind: Kind, options: &Options) -> Result<Target> {
    if expression.trim().is_empty() {
        return Err(Error::usage("the target is empty").hint("'*' means every host"));
    }
    let mut parser = Parser {
        options,
        open_groups: Vec::new(),
        depth: 0,
        terms: 0,
        listed_ids: IndexSet::new(),
        grain_names: IndexSet::new(),
    };
    let test = parser.of_kind(expression, kind, &options.delimiter)?;
    let Parser { listed_ids, grain_names, .. } = parser;
    Ok(Target { expression: expression.to_owned(), kind, test, listed_ids, grain_names })
}

struct Parser<'a> {
    options: &'a Options,
    open_groups: Vec<String>,
    depth: usize,
    terms: usize,
    listed_ids: IndexSet<String>,
    grain_names: IndexSet<String>,
}

impl Parser<'_> {
    fn of_kind(&mut self, text: &str, kind: Kind, delimiter: &str) -> Result<Test> {
        self.count(1)?;
        match kind {
            Kind::Glob => Ok(Test::Glob(text.to_owned())),
            Kind::Pcre => Ok(Test::Regex(Regex::new(text)?)),
            Kind::List => self.list(split_ids(text)),
            Kind::Nodegroup => self.nested(|parser| parser.nodegroup(text)),
            Kind::Grain | Kind::GrainPcre => {
                let query = Query::new(text, delimiter, kind)?;
                self.grain_names.insert(query.top_key().to_owned());
                Ok(Test::Grain(query))
            }
            Kind::Pillar | Kind::PillarPcre | Kind::PillarExact => {
                let kind = if self.options.is_pillar_exact { Kind::PillarExact } else { kind };
                Query::new(text, delimiter, kind).map(Test::Pillar)
            }
            Kind::Subnet => {
                let subnet = subnet(text)?;
                self.grain_names.insert(address_grain(&subnet).to_owned());
                Ok(Test::Subnet(subnet))
            }
            Kind::Compound => self.compound(text.split_whitespace().map(str::to_owned).collect()),
        }
    }

    fn count(&mut self, terms: usize) -> Result<()> {
        self.terms += terms;
        if self.terms > MAX_TERMS {
            return Err(Error::usage(format!("the target has more than {MAX_TERMS} parts")));
        }
        Ok(())
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Test>) -> Result<Test> {
        if self.depth == MAX_DEPTH {
            return Err(Error::usage(format!("the target is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let test = parse(self);
        self.depth -= 1;
        test
    }

    fn list(&mut self, ids: IndexSet<String>) -> Result<Test> {
        self.count(ids.len())?;
        if self.open_groups.is_empty() {
            self.listed_ids.extend(ids.iter().cloned());
        }
        Ok(Test::List(ids))
    }

    fn nodegroup(&mut self, name: &str) -> Result<Test> {
        let Options { nodegroups, list_nodegroups, .. } = self.options;
        match list_nodegroups.get(name) {
            Some(Value::List(ids)) => return self.list(ids.iter().map(Value::to_string).collect()),
            Some(Value::Null) => return self.list(IndexSet::new()),
            Some(ids) => return self.list(split_ids(&ids.to_string())),
            None => {}
        }
        let words = nodegroups.get(name).map(words_of).ok_or_else(|| unknown_nodegroup(name, self.options))?;
        if self.open_groups.iter().any(|open| open == name) {
            return Err(Error::config(format!("the nodegroup '{name}' contains itself")));
        }
        self.open_groups.push(name.to_owned());
        let test = self.definition(words).map_err(|error| error.at(format_args!("nodegroup '{name}'")));
        self.open_groups.pop();
        test
    }

    fn definition(&mut self, words: Vec<String>) -> Result<Test> {
        match form_of(&words) {
            Kind::Compound => self.compound(words),
            Kind::Pcre => {
                words.iter().map(|word| self.of_kind(word, Kind::Pcre, "")).collect::<Result<_>>().map(Test::Any)
            }
            _ => self.list(split_ids(&words.join(","))),
        }
    }

    fn compound(&mut self, words: Vec<String>) -> Result<Test> {
        let mut words = words.into_iter().peekable();
        let test = self.alternatives(&mut words)?;
        words.next().map_or(Ok(test), |word| Err(misplaced(&word)))
    }

    fn alternatives(&mut self, words: &mut Words) -> Result<Test> {
        let mut tests = vec![self.conjunction(words)?];
        while words.next_if_eq("or").is_some() {
            tests.push(self.conjunction(words)?);
        }
        Ok(Test::Any(tests))
    }

    /// `a not b` is `a and not b`.
    fn conjunction(&mut self, words: &mut Words) -> Result<Test> {
        let mut tests = vec![self.operand(words)?];
        while words.next_if_eq("and").is_some() || words.peek().is_some_and(|word| word == "not") {
            tests.push(self.operand(words)?);
        }
        Ok(Test::All(tests))
    }

    fn operand(&mut self, words: &mut Words) -> Result<Test> {
        match words.next().as_deref() {
            None => Err(Error::usage("the compound target ends where a pattern should follow")),
            Some("not") => Ok(Test::Not(Box::new(self.nested(|parser| parser.operand(words))?))),
            Some("(") => {
                let test = self.nested(|parser| parser.alternatives(words))?;
                match words.next() {
                    Some(word) if word == ")" => Ok(test),
                    Some(word) => Err(misplaced(&word)),
                    None => Err(Error::usage("the compound target lacks a ')'").hint("put spaces around parentheses")),
                }
            }
            Some(word @ ("and" | "or" | ")")) => {
                Err(Error::usage(format!("the compound target has '{word}' where a pattern should be")))
            }
            Some(word) => self.word(word),
        }
    }

    fn word(&mut self, word: &str) -> Result<Test> {
        let Some((letter, delimiter, pattern)) = prefixed(word) else {
            if word.starts_with('(') || word.ends_with(')') {
                if !self.options.allows_glued_parentheses {
                    return Err(
                        Error::usage(format!("'{word}' is not a pattern")).hint("put spaces around parentheses")
                    );
                }
                log::warn!("'{word}' is read as a glob, parenthesis included; put spaces around parentheses");
            }
            return self.of_kind(word, Kind::Glob, "");
        };
        let refuse = |what: &str| Err(Error::unsupported(format!("{what} targets ({letter}@) are not supported")));
        let kind = match letter {
            'G' => Kind::Grain,
            'P' => Kind::GrainPcre,
            'L' => Kind::List,
            'E' => Kind::Pcre,
            'S' => Kind::Subnet,
            'N' => Kind::Nodegroup,
            'I' => Kind::Pillar,
            'J' => Kind::PillarPcre,
            'R' => return refuse("range"),
            'T' | 'M' => return refuse("resource"),
            _ => {
                return Err(
                    Error::usage(format!("'{letter}@' is not a kind of target")).hint("use G@, P@, L@, E@, S@ or N@")
                );
            }
        };
        if pattern.is_empty() {
            return Err(Error::usage(format!("nothing follows '{word}'")));
        }
        self.of_kind(pattern, kind, delimiter)
    }
}

fn words_of(group: &Value) -> Vec<String> {
    match group {
        Value::List(words) => words.iter().map(Value::to_string).collect(),
        Value::Null => Vec::new(),
        words => words.to_string().split_whitespace().map(str::to_owned).collect(),
    }
}

/// Salt takes a group of bare words as ids, or as regular expressions if one looks like that.
fn form_of(words: &[String]) -> Kind {
    if words.iter().any(|word| OPERATORS.contains(&word.as_str()) || word.contains('*') || prefixed(word).is_some()) {
        Kind::Compound
    } else if words.iter().any(|word| word.contains(['(', ')', '[', ']', '{', '}', '\\', '?'])) {
        Kind::Pcre
    } else {
        Kind::List
    }
}

/// For targets that have been parsed with these options, so that no group is unknown or contains itself.
impl Options {
    /// The words of a compound expression for the group, in parentheses.
    pub fn group_as_compound(&self, name: &str) -> Vec<String> {
        let words = self.nodegroups.get(name).map(words_of).unwrap_or_default();
        let inner = match form_of(&words) {
            _ if words.is_empty() => vec!["not".into(), "*".into()],
            Kind::Compound => self.without_groups(words.iter().map(String::as_str)),
            Kind::Pcre => words.iter().flat_map(|word| ["or".into(), format!("E@{word}")]).skip(1).collect(),
            _ => vec![format!("L@{}", Vec::from_iter(split_ids(&words.join(","))).join(","))],
        };
        [vec!["(".into()], inner, vec![")".into()]].concat()
    }

    pub fn without_groups<'a>(&self, words: impl Iterator<Item = &'a str>) -> Vec<String> {
        words
            .flat_map(|word| {
                word.strip_prefix("N@").map_or_else(|| vec![word.into()], |name| self.group_as_compound(name))
            })
            .collect()
    }
}

/// Splits `G@a:b` or `G|@a|b` into letter, delimiter and pattern.
fn prefixed(word: &str) -> Option<(char, &str, &str)> {
    let letter = word.chars().next().filter(char::is_ascii_alphabetic)?;
    let rest = &word[1..];
    let (delimiter, after) = rest.split_at(rest.chars().next()?.len_utf8());
    match after.strip_prefix('@') {
        Some(pattern) if "GPIJ".contains(letter) => Some((letter, delimiter, pattern)),
        _ => Some((letter, ":", rest.strip_prefix('@')?)),
    }
}

/// Commas separate ids; where there is none, spaces do.
fn split_ids(text: &str) -> IndexSet<String> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    let ids: Vec<_> = if text.contains(',') { text.split(',').collect() } else { text.split(is_separator).collect() };
    ids.into_iter().map(str::trim).filter(|id| !id.is_empty()).map(str::to_owned).collect()
}

fn subnet(text: &str) -> Result<IpNet> {
    let with_netmask = || {
        let (address, mask) = text.split_once('/')?;
        IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok()
    };
    let subnet = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)).or_else(with_netmask);
    match subnet {
        Some(subnet) if subnet == subnet.trunc() => Ok(subnet),
        Some(subnet) => {
            Err(Error::usage(format!("'{text}' has host bits set")).hint(format!("did you mean {}?", subnet.trunc())))
        }
        None => Err(Error::usage(format!("'{text}' is not an address or a subnet")).hint("write it like 10.0.0.0/24")),
    }
}

fn misplaced(word: &str) -> Error {
    match word {
        ")" => Error::usage("the compound target has a ')' without a '('"),
        _ => Error::usage(format!("the compound target needs 'and' or 'or' before '{word}'"))
            .hint("operators are lower case, and ? stands for a space within a pattern"),
    }
}

fn unknown_nodegroup(name: &str, options: &Options) -> Error {
    let known = options.list_nodegroups.keys().chain(options.nodegroups.keys()).filter_map(Value::as_str);
    Error::new(ErrorKind::NoMatch, format!("there is no nodegroup '{name}'")).hint(match text::nearest(name, known) {
        Some(near) => format!("did you mean '{near}'?"),
        None => "define it under `ssh_list_nodegroups` or `nodegroups` in the master file".to_owned(),
    })
}
