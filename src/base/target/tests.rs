use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::{ErrorKind, map, yaml};

const ID: &str = "web1.example.com";
const GRAINS: &str = "
{os: Debian, r: 2, 'on': true, none: null, cpu: Intel Xeon, roles: [web, Cache], ipv4: [127.0.0.1, 10.1.2.3],
 ipv6: ['fe80::1'], mac: 'aa:bb', app: {db: {port: 5432}, tags: [x]}, disks: [{name: sda}], ports: {80: http}, empty: {}}";
const NODEGROUPS: &str = r"
{ids: web1.example.com db1, words: ['G@os:Debian', and, web*], re: web\d, outer: N@words or db*, other: 'db1,db2',
 loop: N@back, back: N@loop}";

/// The verdicts of Salt 3008.4's compound matcher.
const MATCHING: &[&str] = &[
    "web*",
    "web?.example.com",
    r"E@web\d",
    "E@(?i)WEB",
    "L@db1,web1.example.com",
    "G@os:debian",
    "G@os:Deb*",
    "G@r:2",
    "G@on:true",
    "G@none:None",
    "G@cpu:Intel?Xeon",
    "G@roles:cache",
    "G@roles:0:web",
    "G@mac:aa:bb",
    "G@app:db",
    "G@app:d*",
    "G@app:*",
    "G@app:db:port:54*",
    "G@app:*:port:5432",
    "G@app:*:x",
    "G@*:Debian",
    "G@disks:name:sda",
    "G@disks:name",
    "G@ports:80:http",
    "G|@app|db|port|5432",
    "G|@mac|aa:bb",
    "P@os:(Debian|Ubuntu)",
    "P@os:deb",
    r"P@r:\d",
    "P@roles:c.*e$",
    "P@mac:aa:(bb|cc)",
    "S@10.0.0.0/8",
    "S@10.1.2.3",
    "S@10.1.2.0/255.255.255.0",
    "S@fe80::/10",
    "web* and G@r:2",
    "web* or db* and G@r:3",
    "not db*",
    "web* not db*",
    "N@ids",
    "N@words",
    "N@re",
    "N@outer",
    "not N@other",
];
const NOT_MATCHING: &[&str] = &[
    "WEB*",
    "web[!1]*",
    "web1",
    "E@eb1",
    "E@(db|web)1$",
    "L@web1",
    "G@OS:Debian",
    "G@os:Deb",
    "G@on:1",
    "G@roles:1:web",
    "G@app:port",
    "G@*:nothing",
    "G@empty:*",
    "G@missing:*",
    "P@os:ebian",
    r"P@os:\D",
    "S@10.2.0.0/16",
    "S@::1",
    "web* and not G@r:2",
    "db* or web* and G@r:3",
    "( web* or db* ) and G@r:3",
    "not db* and not web*",
    "not ( db* or web* )",
    "N@other",
];

fn load(text: &str) -> Map {
    yaml::load(text, "test").unwrap().as_map().unwrap().clone()
}

fn options() -> Options {
    let list_nodegroups = map! { "pair" => vec!["a", "b"], "text" => "a,c" };
    Options { nodegroups: load(NODEGROUPS), list_nodegroups, ..Options::default() }
}

fn parse(expression: &str, kind: Kind) -> Result<Target> {
    Target::parse(expression, kind, &options())
}

fn verdict(expression: &str, values: &Map, complete: bool) -> Option<bool> {
    parse(expression, Kind::Compound).unwrap().matches(ID, &KnownGrains { values, complete }).unwrap()
}

#[test]
fn pillar_targets_read_the_pillar_alone() {
    let (grains, pillar) = (load(GRAINS), load("{role: Web, star: 'a*'}"));
    let matches = |kind, expression, complete| {
        let options = options();
        let target = Target::parse(expression, Kind::from_name(kind).unwrap(), &options).unwrap();
        let known = |values| KnownGrains { values, complete };
        target.matches_with_pillar(ID, &known(&grains), &known(&pillar)).unwrap()
    };
    for (kind, expression, expected) in [
        ("pillar", "role:w*", true),
        ("pillar", "os:Debian", false),
        ("pillar_pcre", "role:(db|web)$", true),
        ("pillar_exact", "role:web", true),
        ("pillar_exact", "role:w*", false),
        ("pillar_exact", "star:a*", true),
        ("compound", "I@role:web and J|@role|w.b and not G@role:web", true),
    ] {
        assert_eq!(matches(kind, expression, true), Some(expected), "{kind} {expression}");
    }
    assert_eq!(matches("compound", "not I@lost:x", false), None);
}

#[test]
fn verdicts_are_salts() {
    let grains = load(GRAINS);
    for (expressions, expected) in [(MATCHING, true), (NOT_MATCHING, false)] {
        for expression in expressions {
            assert_eq!(verdict(expression, &grains, true), Some(expected), "{expression}");
        }
    }
}

#[test]
fn flags_take_what_a_compound_word_cannot() {
    let grains = load(GRAINS);
    let matches = |target: Result<Target>| {
        target.unwrap().matches(ID, &KnownGrains { values: &grains, complete: true }).unwrap() == Some(true)
    };
    assert!(matches(parse("cpu:Intel Xeon", Kind::Grain)));
    assert!(matches(parse("db1 web1.example.com", Kind::List)));
    assert!(matches(parse("db1, web1.example.com,", Kind::List)));
    assert!(!matches(parse("db* or web*", Kind::Glob)));
    assert!(matches(Target::parse("mac|aa:bb", Kind::Grain, &Options { delimiter: "|".into(), ..options() })));
}

#[test]
fn a_host_is_asked_only_if_its_answer_matters() {
    let known = map! { "r" => 2 };
    for (expression, expected) in [
        ("G@r:2", Some(true)),
        ("G@r:3", Some(false)),
        ("G@os:Debian", None),
        ("not G@os:Debian", None),
        ("S@10.0.0.0/8", None),
        ("G@*:Debian", None),
        ("G@os:Debian and db*", Some(false)),
        ("G@os:Debian or web*", Some(true)),
        ("G@os:Debian and web*", None),
    ] {
        assert_eq!(verdict(expression, &known, false), expected, "{expression}");
    }
    let target = parse("N@words or S@::1 or P@app:db:.", Kind::Compound).unwrap();
    assert_eq!(target.grain_names(), ["os", "ipv6", "app"]);
}

#[test]
fn listed_ids_include_excluded_ones() {
    let target = parse("N@pair or N@text or N@other and not L@d", Kind::Compound).unwrap();
    assert_eq!(target.listed_ids(), ["a", "b", "c", "d"]);
}

#[test]
fn a_mistake_is_an_error_and_never_no_match() {
    let too_deep = format!("{}a", "not ".repeat(65));
    for (expression, kind, message) in [
        ("", ErrorKind::Usage, "is empty"),
        ("a b", ErrorKind::Usage, "needs 'and' or 'or' before 'b'"),
        ("a AND b", ErrorKind::Usage, "operators are lower case"),
        ("a and", ErrorKind::Usage, "ends where a pattern should follow"),
        ("or a", ErrorKind::Usage, "has 'or' where a pattern should be"),
        ("( a", ErrorKind::Usage, "lacks a ')'"),
        ("a )", ErrorKind::Usage, "without a '('"),
        ("not (a or b)", ErrorKind::Usage, "spaces around parentheses"),
        ("not G@os", ErrorKind::Usage, "has no ':'"),
        ("not g@os:x", ErrorKind::Usage, "not a kind of target"),
        ("not E@(", ErrorKind::Usage, "invalid regular expression"),
        ("not P@os:(", ErrorKind::Usage, "invalid regular expression"),
        ("not S@10.0.0.1/8", ErrorKind::Usage, "did you mean 10.0.0.0/8?"),
        ("not S@web", ErrorKind::Usage, "not an address"),
        ("not N@wrods", ErrorKind::NoMatch, "did you mean 'words'?"),
        ("N@loop", ErrorKind::Config, "contains itself"),
        (&too_deep, ErrorKind::Usage, "nested more than 64"),
    ] {
        let error = parse(expression, Kind::Compound).unwrap_err();
        assert!(error.kind == kind && error.to_string().contains(message), "{expression}: {error:?}");
    }
}

fn expressions() -> impl Strategy<Value = String> {
    let words: Vec<_> = MATCHING.iter().chain(NOT_MATCHING).map(|word| format!("( {word} )")).collect();
    prop::sample::select(words).prop_recursive(3, 12, 2, |part| {
        prop_oneof![
            part.clone().prop_map(|part| format!("not {part}")),
            (part.clone(), "and|or", part).prop_map(|(left, operator, right)| format!("( {left} {operator} {right} )")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_early_verdict_is_the_final_one(expression in expressions(), kept in prop::array::uniform16(prop::bool::ANY)) {
        let all = load(GRAINS);
        let some: Map = all.clone().into_iter().zip(kept).filter_map(|(grain, kept)| kept.then_some(grain)).collect();
        let last = verdict(&expression, &all, true).unwrap();
        prop_assert_eq!(verdict(&expression, &some, false).unwrap_or(last), last);
    }

    #[test]
    fn any_text_is_decided_or_refused(text in r"(([GPLESN]\|?@)?[a-cé*?:|,./\[\]()\\0-9]{0,6} |and |or |not |\( |\) ){0,6}") {
        let grains = load(GRAINS);
        let known = KnownGrains { values: &grains, complete: true };
        match parse(&text, Kind::Compound) {
            Ok(target) => prop_assert!(target.matches(ID, &known).unwrap().is_some()),
            Err(error) => prop_assert!([ErrorKind::Usage, ErrorKind::NoMatch].contains(&error.kind)),
        }
    }
}
