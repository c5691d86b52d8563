use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::job::{Request, arguments_from_words};
use crate::base::{Error, ErrorKind, map};

functions! {
    struct Shared {
        flag: bool = false,
        _template: Unsupported = None,
        _level: Ignored = "debug",
    }

    struct Plain as "demo.plain" | "demo.alias" => plain {
        cmd: String,
        count: Option<u32> = None,
        shared: Shared,
    }

    struct Open as "demo.open" => open {
        first: Value,
        second: Value,
        rest: Rest<Value>,
        by_name: Value = 7,
        others: Keywords,
    }

    struct Endless as "demo.endless" => endless {}
}

fn plain(args: Plain, _: &Ctx) -> Result<Vec<Value>> {
    Ok(vec![args.cmd.into(), args.count.into(), args.shared.flag.into()])
}

fn open(args: Open, _: &Ctx) -> Result<Vec<Value>> {
    Ok(vec![args.first, args.second, args.rest.0.into(), args.by_name, args.others.into_map().into()])
}

fn endless(_: Endless, cx: &Ctx) -> Result<Value> {
    cx.call("demo.endless", Vec::new())
}

/// Binding needs neither grains nor files.
pub struct Nothing;

impl Grains for Nothing {
    fn get(&self, _: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    fn all(&self) -> Result<Map> {
        Ok(Map::new())
    }

    fn store(&self, _: &crate::host::Host, _: &mut dyn FnMut() -> Result<Vec<GrainChange>>) -> Result<()> {
        Err(Error::unsupported("no grains"))
    }
}

impl Upstream for Nothing {
    fn fetch(&self, _: &str, _: &str, _: &mut dyn Write) -> Result<bool> {
        Ok(false)
    }

    fn gather(&self, _: crate::engine::fileserver::Wanted) -> Result<crate::engine::fileserver::Bundle> {
        Ok(Default::default())
    }
}

fn call(function: &str, words: &[impl ToString]) -> Result<Value> {
    let arguments = arguments_from_words(&words.iter().map(ToString::to_string).collect::<Vec<_>>(), &[]);
    let (request, identity) = (Request { jid: "1".into(), function: function.into(), arguments }, Identity::default());
    Ctx::new(&request, &identity, &Nothing, &Nothing, crate::host::Host::for_tests())
        .call(function, request.arguments.clone())
}

/// `expected` is the result as Python prints it, or the error with its hint.
#[track_caller]
fn check(function: &str, words: &[&str], expected: &str) {
    assert_eq!(call(function, words).map_or_else(|error| error.to_string(), |value| value.repr()), expected);
}

#[test]
fn arguments_bind_by_position_and_name() {
    check("demo.plain", &["a"], "['a', None, False]");
    check("demo.alias", &["a", "3", "yes"], "['a', 3, True]");
    check("demo.plain", &["flag=on", "cmd=a", "level=quiet", "template=None"], "['a', None, True]");
    check("demo.open", &["1", "2", "3", "x=4", "5"], "[1, 2, [3, 5], 7, {'x': 4}]");
    check("demo.open", &["second=b", "a", "by_name=0"], "['a', 'b', [], 0, {}]");
}

#[test]
fn mistakes_are_worded_as_python_words_them() {
    for (function, words, reason) in [
        ("demo.plain", &[][..], "plain() missing 1 required positional argument: 'cmd'"),
        ("demo.open", &[], "open() missing 2 required positional arguments: 'first' and 'second'"),
        ("demo.plain", &["a", "cmd=b"], "plain() got multiple values for argument 'cmd'"),
        ("demo.plain", &["a"; 6], "plain() takes from 1 to 5 positional arguments but 6 were given"),
        ("demo.endless", &["a"], "endless() takes 0 positional arguments but 1 was given"),
        ("demo.plain", &["a", "count=-1"], "'count' must be a whole number from 0 to 4294967295"),
        ("demo.plain", &["a", "flag=maybe"], "'flag' must be True or False"),
    ] {
        check(function, words, &format!("Passed invalid arguments: {reason}."));
    }
}

#[test]
fn nothing_is_ignored() {
    check("demo.plain", &["a", "template=jinja"], "natron does not support the argument 'template'");
    let unknown = "The following keyword arguments are not valid";
    check("demo.plain", &["a", "cuont=1"], &format!("{unknown}: cuont=1\nhint: did you mean count=...?"));
    check("demo.plian", &[], "'demo.plian' is not available.\nhint: did you mean demo.plain?");
    check("demo.endless", &[], "functions call each other more than 64 deep");
}

#[test]
fn an_assignment_is_a_command_only_when_it_can_be_nothing_else() {
    check("demo.plain", &["A=1 env", "count=2"], "['A=1 env', 2, False]");
    check("demo.plain", &["x=1; echo $x"], "['x=1; echo $x', None, False]");
    for word in ["A=1", "name=echo reboot", "command=echo reboot", "cmdd=echo reboot", "a.b=c d"] {
        let error = call("demo.plain", &[word]).unwrap_err();
        assert_eq!(error.hint.as_deref(), Some("did you mean cmd=...?"), "{word}");
    }
}

#[test]
fn a_keyword_keeps_its_place_among_the_others() {
    let others = call("demo.open", &["1", "2", "b=1", "a=2", "b=3"]).unwrap().as_list().unwrap()[4].repr();
    assert_eq!(others, Value::from(map! { "b" => 3, "a" => 2 }).repr());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn text_arrives_as_typed(word in r"true|no|None|~|0[0-9]{1,3}|[0-9]:[0-9]{2}|[a-z0-9\[{][a-z0-9 .,:$\]}-]{0,12}") {
        // YAML drops the spaces around a plain word, which a shell does too.
        let result = call("demo.plain", &[&word]).unwrap();
        prop_assert_eq!(result.as_list().unwrap()[0].as_str().map(str::trim), Some(word.trim()));
    }

    #[test]
    fn any_words_bind_or_are_refused(words in prop::collection::vec(r"((cmd|count|flag|first|by_name|X)=)?\PC{0,6}", 0..7)) {
        for function in ["demo.plain", "demo.open"] {
            let kind = call(function, &words).err().map(|error| error.kind);
            prop_assert!(matches!(kind, None | Some(ErrorKind::InvalidArguments | ErrorKind::Unsupported)));
        }
    }
}
