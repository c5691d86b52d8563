use std::cell::{Cell, RefCell};
use std::rc::Rc;

use proptest::prelude::*;

use super::{Renderer, Template, World};
use crate::base::job::Argument;
use crate::base::testing::{answers_as_salt, any_text, any_value, seeded};
use crate::base::{Error, ErrorKind, Map, Result, Value, map, yaml};

struct Fixture {
    world: Value,
    pillar: Rc<Value>,
    settings: Map,
    renderer: Renderer,
    grains_read: RefCell<Vec<String>>,
    pillar_read: Cell<bool>,
}

impl Fixture {
    fn new(settings: Map) -> Self {
        thread_local! {
            static WORLD: Value = yaml::load(include_str!("../../tests/recorded/jinja-world.yml"), "world").unwrap();
        }
        let world = WORLD.with(Value::clone);
        let pillar = Rc::new(world.get("pillar").unwrap().clone());
        let (renderer, grains_read, pillar_read) = Default::default();
        Self { world, pillar, settings, renderer, grains_read, pillar_read }
    }

    fn text(&self, text: &str) -> Result<String> {
        self.renderer.text(self, "jinja", &state_file(text))
    }

    fn data(&self, text: &str) -> Result<Value> {
        self.renderer.data(self, "jinja|yaml", &state_file(text))
    }
}

fn state_file(text: &str) -> Template<'_> {
    let variables = map! { "given" => map! { "z" => 1, "a" => 2 } };
    Template { text, origin: "salt://a/init.sls", saltenv: "base", path: Some("a/init.sls"), sls: Some("a"), variables }
}

impl World for Fixture {
    fn secrets(&self) -> Option<&crate::base::secrets::Secrets> {
        None
    }

    fn source(&self, _: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        Ok(self.world.get("files").unwrap().get(path).map(|text| text.to_string().as_bytes().into()))
    }

    fn has_function(&self, name: &str) -> bool {
        !name.starts_with("no.")
    }

    fn call_function(&self, name: &str, mut arguments: Vec<Argument>) -> Result<Value> {
        match name {
            "test.echo" | "grains.get" => Ok(arguments.pop().unwrap().value),
            "slsutil.renderer" => self.text("{{ salt.slsutil.renderer() }}").map(Into::into),
            _ => Err(Error::new(ErrorKind::ConnectionLost, "the master has gone")),
        }
    }

    fn one_grain(&self, name: &str) -> Result<Option<Value>> {
        self.grains_read.borrow_mut().push(name.into());
        Ok(self.world.get("grains").unwrap().get(name).cloned())
    }

    fn all_grains(&self) -> Result<Map> {
        self.grains_read.borrow_mut().push("*".into());
        Ok(self.world.get("grains").unwrap().as_map().unwrap().clone())
    }

    fn whole_pillar(&self) -> Result<Rc<Value>> {
        self.pillar_read.set(true);
        Ok(self.pillar.clone())
    }

    fn settings(&self) -> &Map {
        &self.settings
    }
}

fn plain() -> Fixture {
    Fixture::new(Map::new())
}

#[test]
fn templates_render_as_salt() {
    answers_as_salt("jinja", |question| {
        Some(match Fixture::new(question[1].as_map()?.clone()).text(question[0].as_str()?) {
            Ok(text) => text.into(),
            Err(error) => error.message.split([' ', ':']).take(2).collect(),
        })
    });
}

#[test]
fn an_error_shows_its_line_and_the_chain_of_imports() {
    let error = plain().text("one\n{% import 'a/outer.jinja' as o %}").unwrap_err();
    let expected = "Jinja variable 'nope' is undefined; line 2\n\n\
        ---\n{% macro m() %}\n{{ nope }}    <======================\n{% endmacro %}\n---\n\
        in salt://a/broken.jinja:2\ncalled from salt://a/outer.jinja:3\nimported from salt://a/init.sls:2";
    assert_eq!(error.message, expected);
}

#[test]
fn errors_name_their_cause_and_place() {
    for (template, parts) in [
        ("\n{% if 1 %}\n\n", &["Unexpected end of template", "'endif'", "init.sls:2"][..]),
        ("{% set x = [\n1,\nnope.a] %}", &["'nope' is undefined", "init.sls:3"]),
        ("#!jinja|yaml\n#jinja2: {}\n{{ pillar.no }}", &["'dict object' has no attribute 'no'", "init.sls:3"]),
        ("{% import_yaml 'a/bad.yaml' as d %}", &["loading yaml", "c: }    <===", "bad.yaml:5\nimported from"]),
        ("{% include 'salt://a/inc.txt' %}", &["TemplateNotFound", "write it as 'a/inc.txt'"]),
        ("{{ salt['no.such']() }}", &["has no attribute 'no.such'", "no module of the tree"]),
        ("{{ salt.mine.get() }}", &["Problem running salt function in Jinja template: the master has gone"]),
        ("a: 1\n{% for i in [1, 2] %}\nb: {{ i }}\n{% endfor %}", &["b: {{ i }}    <===", "line 5 of the", "sls:3"]),
        ("#!yaml\na: 1\n\tb: 2", &["tab", "init.sls:3"]),
        ("#!mako\n${a}", &["init.sls: the 'mako' renderer is not supported", "jinja or py"]),
        ("#!stateconf yaml . jinja\na: 1", &["'stateconf' renderer"]),
        ("#!jinja|ymal\na: 1", &["did you mean yaml?"]),
        ("#!yaml|jinja\na: 1", &["put jinja first"]),
        ("#!json\n{\n\"a\": }", &["init.sls", "line 3"]),
        ("{% autoescape true %}{% endautoescape %}", &["autoescape is not supported"]),
        ("{% break %}", &["'break' outside loop"]),
    ] {
        let error = plain().data(template).unwrap_err().to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{template}: {error}");
    }
    assert_eq!(plain().text("{{ salt.mine.get() }}").unwrap_err().kind, ErrorKind::ConnectionLost);
    assert!(plain().renderer.text(&plain(), "mako", &state_file("")).unwrap_err().message.contains("'mako'"));
}

#[test]
fn a_yaml_error_quotes_no_rendered_value() {
    let error = plain().data("password: {{ pillar.tier }}: x").unwrap_err().to_string();
    assert!(error.contains("{{ pillar.tier }}") && !error.contains("prod"), "{error}");
}

#[test]
fn pipes_give_data_or_text() {
    for (template, expected) in [
        ("a: {{ 1 + 1 }}", "{'a': 2}"),
        ("\u{feff}#!yaml\r\na: '{{ 1 }}'\r\n", "{'a': '{{ 1 }}'}"),
        ("#! jinja | json \n{\"a\": {{ 1 }}}", "{'a': 1}"),
        ("#!yaml_jinja\na: {{ 1 }}", "{'a': 1}"),
        ("#!jinja\r\n{{ 1 }}\r\n", "'#!jinja\\r\\n1\\r\\n'"),
        ("#!/bin/sh\na: {{ 1 }}", "{'a': 1}"),
        ("{# nothing #}", "{}"),
        (" \n", "{}"),
    ] {
        assert_eq!(plain().data(template).unwrap().repr(), expected, "{template}");
    }
    let strict = Fixture::new(map! { "renderer_blacklist" => vec!["jinja"] });
    assert!(strict.data("a: 1").unwrap_err().message.contains("disallowed"));
}

#[test]
fn settings_apply_to_their_kind_of_file() {
    let fixture = Fixture::new(map! { "jinja_env" => map! { "TRIM_BLOCKS" => true }, "allow_undefined" => true });
    let text = "{% if not nope %}\n[{{ nope }}]{% endif %}";
    assert_eq!(fixture.text(text).unwrap(), "\n[]");
    assert_eq!(fixture.renderer.text(&fixture, "jinja", &Template { sls: None, ..state_file(text) }).unwrap(), "[]");
    let wrong = Fixture::new(map! { "jinja_sls_env" => map! { "block_start_string" => "" } });
    assert!(wrong.text("").unwrap_err().message.starts_with("jinja_sls_env: block_start_string"));
}

#[test]
fn an_absolute_path_names_a_local_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("data.yaml"), "a: {% include './one' %}").unwrap();
    std::fs::write(folder.path().join("one"), "{{ 1 }}").unwrap();
    let text = format!("{{% import_yaml '{}/data.yaml' as d %}}{{{{ d }}}}", folder.path().display());
    assert_eq!(plain().text(&text).unwrap(), "{'a': 1}");
}

#[test]
fn only_what_is_read_is_gathered() {
    let fixture = plain();
    let text =
        "{{ grains.os }}{{ grains['os'] }}{{ grains.get('roles') }}{{ 'x' in grains }}{{ salt.grains.filter_by({}) }}";
    fixture.text(text).unwrap();
    assert_eq!(*fixture.grains_read.borrow(), ["os", "roles", "x", "os_family"]);
    assert!(!fixture.pillar_read.get());
}

#[test]
fn a_change_to_the_pillar_lasts_for_the_job() {
    let fixture = plain();
    fixture.text("{% do salt.pillar.get('app:l').append(3) %}").unwrap();
    assert_eq!(fixture.text("{{ salt.pillar.get('app').l }} {{ pillar.app.l }}").unwrap(), "[1, 2, 3] [1, 2]");
}

#[test]
fn runaways_meet_a_stated_limit() {
    let repeat = |times: usize, start: &str, step: &str, end: &str| {
        format!(
            "{{% set n = namespace(v={start}) %}}{{% for _ in range({times}) %}}{{% set n.v = {step} %}}{{% endfor %}}{end}"
        )
    };
    for template in [
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into(),
        "{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}".into(),
        "{% block a %}{{ self.a() }}{% endblock %}".into(),
        "{% extends 'a/child.txt' %}".into(),
        "{{ salt.slsutil.renderer() }}".into(),
        "{{ 'x' * 10 ** 12 }}".into(),
        "{{ [1] * 10 ** 12 }}".into(),
        "{{ 10 ** 100 }}".into(),
        "{{ '%999999999d' % 1 }}".into(),
        "{{ 'a'.center(10 ** 10) }}".into(),
        "{{ ('x' * 100000).replace('x', 'y' * 100000) }}".into(),
        "{% set l = [] %}{% do l.append(l) %}{{ l }}".into(),
        "{% set l = [] %}{% do l.append(l) %}{{ l | json }}".into(),
        "{% set l = [] %}{% for i in range(99) %}{% do l.append('x' * 60000000) %}{% endfor %}".into(),
        format!("{{{{ {} }}}}", "(".repeat(50_000) + "1" + &")".repeat(50_000)),
        format!("{{{{ {}1 }}}}", "1 + ".repeat(5000)),
        format!("{{{{ {}1 }}}}", "not ".repeat(5000)),
        "{% if 1 %}".repeat(5000),
        repeat(99, "'x'", "n.v ~ n.v", ""),
        repeat(99, "[1]", "n.v + n.v", ""),
        repeat(99, "'x' * 9999", "[n.v, n.v]", "{{ n.v | yaml }}"),
        repeat(50_000, "1", "[{'k': n.v}]", "{{ n.v }}"),
    ] {
        let error = plain().text(&template).unwrap_err().into_details().message;
        assert!(error.contains("limit"), "{}: {error}", &template[..template.len().min(90)]);
    }
}

#[test]
fn a_loop_that_never_ends_is_stopped() {
    let text =
        "{% set l = [1] * 1000 %}{% for a in l %}{% for b in l %}{% for c in l %}{% endfor %}{% endfor %}{% endfor %}";
    let error = plain().text(text).unwrap_err();
    assert!(error.message.contains("limit of 1000000 steps"), "{error}");
}

fn template_pieces() -> impl Strategy<Value = String> {
    const PIECES: &str = "{{ }} {% %} {# #} {%- -%} ( ) [ ] { } , : . | = ~ * ** % - + ' \" \\ \n é 0 1 2.5 1e 0x 'a' \
        x pillar grains if else for in not is set macro call block raw endraw endif endfor endmacro loop join indent";
    prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split(' '))), 0..14)
        .prop_map(|pieces| pieces.join(" "))
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn any_template_renders_or_names_its_place(
        open in "(\\{\\{|\\{%)?", middle in prop_oneof![template_pieces(), any_text()], close in "(\\}\\}|%\\})?"
    ) {
        if let Err(error) = plain().text(&[open, middle, close].concat()) {
            prop_assert!(error.message.starts_with("Jinja ") && error.message.contains("salt://a/init.sls:"), "{}", error);
        }
    }

    #[test]
    fn any_text_survives_formats_and_methods(text in any_text(), other in any_text()) {
        let fixture = plain();
        for call in ["a % (b, 1)", "a.format(b, 1)", "a.rsplit(b, 1)", "a.find(b, 1, -1)", "a | int", "a | wordwrap(2)"] {
            let template = format!("{{{{ {call} }}}}");
            let template = Template { variables: map! { "a" => &text, "b" => &other }, ..state_file(&template) };
            let result = fixture.renderer.text(&fixture, "jinja", &template);
            prop_assert!(result.err().is_none_or(|error| error.message.starts_with("Jinja ")));
        }
    }

    #[test]
    fn data_comes_back_from_json_and_prints_as_python(value in any_value()) {
        let fixture = plain();
        let text = "{{ [v | tojson | load_json] | string }}";
        let template = Template { variables: map! { "v" => value.clone() }, ..state_file(text) };
        prop_assert_eq!(fixture.renderer.text(&fixture, "jinja", &template).unwrap(), Value::List(vec![value]).repr());
    }
}

fn untrusted(text: &str, given: Value) -> Result<Value> {
    let (fixture, template) =
        (Fixture::new(Map::new()), Template { variables: map! { "v" => given }, ..state_file(text) });
    fixture.renderer.with_placeholders(template.origin, || fixture.renderer.data(&fixture, "jinja|yaml", &template))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn untrusted_text_never_becomes_syntax(text in "[a1 \n'\"#:,{}\\[\\]\\\\&*|-]{1,10}") {
        let template = r#"
{% macro entry(value) %}in macro: {{ value }}{% endmacro %}
{% set captured %}<{{ v }}>{% endset %}
{% load_yaml as loaded %}a: {{ v }}{% endload %}
plain: {{ v }}
quoted: ['{{ v }}', "{{ v }}", a{{ v }}]
block: |-
  {{ v | indent(2) }}
data: [{{ [v] }}, {{ [v] | json }}, {{ {'a': v} | yaml(False) }}, {{ loaded }}]
{{ entry(v) }}
captured: {{ captured if captured == '<' ~ v ~ '>' }}
number: {{ 1 + 1 }}"#;
        let (list, map) = (Value::from(vec![&text]), Value::from(map! { "a" => &text }));
        let expected = map! {
            "plain" => &text, "quoted" => vec![text.clone(), text.clone(), format!("a{text}")], "block" => &text,
            "data" => vec![list.clone(), list, map.clone(), map], "in macro" => &text, "captured" => format!("<{text}>"),
            "number" => 2,
        };
        prop_assert_eq!(untrusted(template, (&text).into()), Ok(expected.into()));
    }
}

#[test]
fn a_filter_sees_an_untrusted_value_or_is_refused() {
    let loaded = untrusted("{% load_yaml as c %}n: {{ v }}{% endload %}a: {{ c.n | quote }}", "x; y".into());
    assert_eq!(loaded, Ok(map! { "a" => "'x; y'" }.into()));
    for text in
        ["a: {% filter quote %}{{ v }}{% endfilter %}", "{% macro m() %}{{ v }}{% endmacro %}a: {{ m() | quote }}"]
    {
        assert!(untrusted(text, "x; y".into()).unwrap_err().message.contains("inside the macro"));
    }
}
