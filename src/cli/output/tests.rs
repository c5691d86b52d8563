use proptest::prelude::*;

use super::*;
use crate::base::testing::{answers_as_salt, any_text, any_value, seeded};
use crate::base::{Error, ErrorKind, map, terminal, yaml};

fn plain(format: Format) -> Options {
    Options { format, ..Options::default() }
}

fn shown(value: &Value, options: &Options) -> String {
    let mut bytes = Vec::new();
    write_value(&mut bytes, value, options).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn printed(results: &[HostResult], options: &Options) -> String {
    let mut bytes = Vec::new();
    write_results(&mut bytes, results, options).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn success(id: &str, value: impl Into<Value>) -> HostResult {
    HostResult { id: id.into(), value: value.into(), retcode: Some(0), error: None, seconds: 0.04321, masked: None }
}

fn failure(id: &str, kind: ErrorKind, retcode: Option<i32>, message: &str) -> HostResult {
    HostResult { retcode, error: Some(Error::new(kind, message)), ..success(id, message) }
}

#[test]
fn formats_print_as_salt() {
    answers_as_salt("output", |question| {
        let [value, format, indent, color] = question else { panic!("{question:?}") };
        let indent = indent.as_int::<i32>().map(|spaces| spaces.to_string().parse().unwrap());
        let options = Options { indent, color: color.is_truthy(), ..plain(Format::from_name(format.as_str()?).ok()?) };
        Some(shown(value, &options).into())
    });
}

#[test]
fn runs_print_as_salt() {
    answers_as_salt("highstate", |question| {
        let [value, Value::Map(settings), color] = question else { panic!("{question:?}") };
        let states = highstate::Style::read(&crate::base::config::Settings::from_flags(settings.clone())).unwrap();
        Some(shown(value, &Options { states, color: color.is_truthy(), ..plain(Format::Highstate) }).into())
    });
}

#[test]
fn no_part_of_a_run_drives_the_terminal() {
    let bad = "a\x1b[2J\r\u{202e}";
    let fields = ["name", "comment", "start_time", "duration", "warnings", "__id__", "__sls__"];
    let mut report: crate::base::Map = fields.into_iter().map(|key| (key.into(), bad.into())).collect();
    report.extend(map! { "result" => false, "changes" => map! { bad => bad } });
    let run = map! { [bad; 4].join("_|-") => report };
    let hosts = Value::from(map! { bad => run, "errors" => vec![bad], "text" => bad, "other" => map! { bad => bad } });
    for style in ["full", "terse"] {
        let settings = crate::base::config::Settings::from_flags(map! { "state_output" => style });
        let states = highstate::Style::read(&settings).unwrap();
        let text = shown(&hosts, &Options { states, terminal: true, ..plain(Format::Highstate) });
        assert!(text.contains("Failed:    1") && !text.contains(terminal::is_unsafe), "{text:?}");
    }
}

#[test]
fn a_run_on_500_like_hosts_fits_one_screen() {
    let run = |id: &str, is_well: bool| {
        let report = |(number, result, changes): (i32, bool, Value)| {
            let fields = map! { "result" => result, "changes" => changes, "comment" => "so", "__run_num__" => number };
            (format!("a_|-s{number}_|-n_|-b").into(), fields.into())
        };
        let right = (0..100).map(|number| (number, true, Value::Null));
        let last = [(100, true, map! { "diff" => format!("+name {id}") }.into()), (101, is_well, Value::Null)];
        success(id, Value::Map(right.chain(last).map(report).collect()))
    };
    let results: Vec<_> = (1..=500).map(|number| run(&format!("web{number:03}"), number != 7)).collect();
    let expected = "web[001-006,008-500] (499 hosts):
    changed: s100 (a.b), for example on web001
        so
        ----------
        diff:
            +name web001
    States: 101 unchanged, 1 changed
web007:
    changed: s100 (a.b)
        so
        ----------
        diff:
            +name web007
    failed: s101 (a.b)
        so
    States: 100 unchanged, 1 changed, 1 failed
";
    assert_eq!(printed(&results, &plain(Format::Grouped)), expected);
}

#[test]
fn wrong_formats_and_indents_are_refused_by_name() {
    assert_eq!(Format::from_name("jsno").unwrap_err().into_details().hint.unwrap(), "did you mean 'json'?");
    assert_eq!(Format::from_name("pony").unwrap_err().kind, ErrorKind::Unsupported);
    assert_eq!("101".parse::<Indent>().unwrap_err().message, "'101' is not an indent");
    let pretty = Options { indent: "pretty".parse().ok(), ..plain(Format::Json) };
    assert_eq!(shown(&map! { "b" => 1, "a" => 2 }.into(), &pretty), "{\n    \"a\": 2,\n    \"b\": 1\n}\n");
    assert_eq!(printed(&[success("a", 1)], &plain(Format::Quiet)), "");
}

#[test]
fn jsonl_has_one_uniform_record_for_each_host() {
    let results = [
        success("web1", vec![Value::from("a\nb\u{2028}"), f64::NAN.into()]),
        failure("db1", ErrorKind::Unreachable, None, "refused"),
    ];
    let options = Options { indent: Some(Indent::Spaces(2)), color: true, ..plain(Format::Jsonl) };
    let records = [
        r#"{"id": "web1", "ok": true, "return": ["a\nb\u2028", null], "retcode": 0, "error": null, "message": null, "#,
        r#"{"id": "db1", "ok": false, "return": "refused", "retcode": null, "error": "unreachable", "message": "refused", "#,
    ];
    assert_eq!(printed(&results, &options), records.map(|start| format!("{start}\"seconds\": 0.043}}\n")).concat());
}

#[test]
fn grouped_folds_equal_answers_and_puts_exceptions_last() {
    let mut results = vec![failure("db2", ErrorKind::Failed, Some(3), "same"), success("odd", "other")];
    results.extend(["web10", "web08", "db1", "web09", "web12"].map(|id| success(id, "same")));
    let expected = "db1, web[08-10,12] (5 hosts):\n    same\nodd:\n    other\ndb2 (failed, retcode 3):\n    same\n";
    assert_eq!(printed(&results, &plain(Format::Grouped)), expected);
    assert_eq!(printed(&[], &plain(Format::Grouped)), "");
}

#[test]
fn grouped_overlooks_pids_and_key_order_but_not_types() {
    let results = [
        success("a1", map! { "pid" => 1, "retcode" => 0, "stdout" => "x", "stderr" => "" }),
        success("a2", map! { "stderr" => "", "pid" => 2, "retcode" => 0, "stdout" => "x" }),
        success("b1", 1),
        success("b2", "1"),
    ];
    let text = printed(&results, &plain(Format::Grouped));
    let headings: Vec<_> = text.lines().filter(|line| !line.starts_with(' ')).collect();
    assert_eq!(headings, ["a[1-2] (2 hosts):", "b1:", "b2:"]);
    assert!(!text.contains("pid"));
}

#[test]
fn ids_fold_on_the_number_that_varies() {
    assert_eq!(host_ranges::fold(&["n9", "n10", "n11", "n09", "n"]), "n, n[9,09-11]");
    assert_eq!(host_ranges::fold(&["web1.dc1", "web2.dc1", "web3.dc1"]), "web[1-3].dc1");
    assert_eq!(host_ranges::fold(&["10.0.0.1", "10.0.0.2", "10.0.1.2"]), "10.0.0.[1-2], 10.0.1.2");
}

#[test]
fn a_terminal_sees_control_characters_spelled_out() {
    let result = [success("a", map! { "k\nb" => "\x1b]0;t\x07\u{9b}\u{202e}" })];
    let nested = printed(&result, &Options { terminal: true, ..plain(Format::Nested) });
    assert_eq!(nested, "a:\n    ----------\n    k\\nb:\n        ?]0;t\\x07\\x9b\\u202e\n");
}

/// Text far longer than the buffers, with breaks and wide characters on every boundary.
#[test]
fn bulk_text_is_whole_and_leaves_in_bounded_pieces() {
    #[derive(Default)]
    struct Pieces(Vec<Vec<u8>>);
    impl Write for Pieces {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.push(bytes.to_vec());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    for (line, end) in [("ab", "\n"), ("é.x", "\r\n")] {
        let (text, count) = (format!("{line}{end}").repeat(400_001), 400_001);
        let result = success("h", &text);
        for format in [Format::Nested, Format::Txt, Format::Json, Format::Yaml, Format::Raw] {
            let mut pieces = Pieces::default();
            write_result(&mut pieces, &result, &plain(format)).unwrap();
            assert!(pieces.0.iter().all(|piece| piece.len() < 512 << 10), "{format:?}");
            let whole = String::from_utf8(pieces.0.concat()).unwrap();
            let is_right = match format {
                Format::Nested => whole == format!("h:\n{}", format!("    {line}\n").repeat(count)),
                Format::Txt => whole == format!("h: {line}\n").repeat(count),
                Format::Raw => whole == format!("{{'h': '{}'}}\n", text.escape_debug()),
                _ => yaml::load(&whole, "f").unwrap().get("h") == Some(&result.value),
            };
            assert!(is_right, "{format:?}");
        }
    }
}

#[test]
fn a_failed_write_is_reported() {
    for (name, format) in Format::NAMED.into_iter().filter(|(_, format)| *format != Format::Quiet) {
        let written = write_result(&mut &mut [0; 10][..], &success("h", "x ".repeat(200_000)), &plain(format));
        assert_eq!(written.unwrap_err().kind(), io::ErrorKind::WriteZero, "{name}");
    }
}

#[test]
fn the_manual_lists_every_format_and_error_kind() {
    let manual = include_str!("../../../docs/output.md");
    let kinds = include_str!("../../base/error.rs").split('"').filter(|word| ErrorKind::from_name(word).is_some());
    for name in kinds.chain(Format::NAMED.map(|(name, _)| name)) {
        assert!(manual.contains(&format!("`{name}`")), "docs/output.md lacks {name}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_host_drives_the_terminal(id in any_text(), value in any_value(), message in any_text(), bytes: Vec<u8>) {
        let results = [success(&id, value.clone()), failure("b", ErrorKind::Failed, None, &message), success("c", Value::Bytes(bytes))];
        for (name, format) in Format::NAMED {
            let options = Options { terminal: true, ..plain(format) };
            let text = printed(&results, &options) + &shown(&value, &options);
            prop_assert!(!text.contains(terminal::is_unsafe), "{}: {:?}", name, text);
        }
    }

    #[test]
    fn data_formats_read_back_the_same_on_a_terminal(value in any_value()) {
        let document = Value::Map(map! { "h" => value, "last" => 1 });
        let on_terminal = |format| shown(&document, &Options { terminal: true, ..plain(format) });
        prop_assert_eq!(&json::parse(&on_terminal(Format::Json)).unwrap(), &document);
        prop_assert_eq!(&yaml::load(&on_terminal(Format::Yaml), "f").unwrap(), &document);
    }

    #[test]
    fn folded_ids_unfold(ids in prop::collection::btree_set((0..2_usize, 0..25_u32, 1..4_usize), 1..30)) {
        let name = |(role, number, width): &(usize, u32, usize)| format!("{}{number:0width$}", ["db", "web"][*role]);
        let ids: std::collections::BTreeSet<String> = ids.iter().map(name).collect();
        let folded = host_ranges::fold(&ids.iter().map(String::as_str).collect::<Vec<_>>());
        let mut unfolded = Vec::new();
        for family in folded.split(", ") {
            let Some((prefix, ranges)) = family.trim_end_matches(']').split_once('[') else {
                unfolded.push(family.to_owned());
                continue;
            };
            for (first, last) in ranges.split(',').map(|range| range.split_once('-').unwrap_or((range, range))) {
                let numbers = first.parse::<u32>().unwrap()..=last.parse().unwrap();
                unfolded.extend(numbers.map(|number| format!("{prefix}{number:0width$}", width = first.len())));
            }
        }
        unfolded.sort();
        prop_assert_eq!(unfolded, Vec::from_iter(ids));
    }
}
