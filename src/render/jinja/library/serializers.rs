//! The filters that write and read YAML, JSON and Python's literals.

use super::arguments::{Arguments, Filter, flag, given};
use crate::base::yaml::dump::{self, Flow};
use crate::base::{json, pprint, yaml};
use crate::render::jinja::fault::{Fault, Outcome, YAML_LEAD, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::limits;
use crate::render::jinja::object::{Dict, Object, Opaque};

const MAX_INDENT: usize = 64;

pub fn find(name: &str) -> Option<Filter> {
    let names = "yaml json tojson python pprint dict_to_sls_yaml_params load_yaml load_json load_text";
    names.split(' ').any(|known| known == name).then_some(filter)
}

/// Data with an undefined part gives an undefined result, so that `default` may follow.
fn filter(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let result = if name.starts_with("load") {
        arguments.none(name).and_then(|()| load(name, value))
    } else {
        write(name, value, arguments).and_then(|text| limits::text_fits(text.len()).map(|()| text.into()))
    };
    result.or_else(|fault| fault.as_undefined().map(|what| Object::Undefined(what.into())).ok_or(fault))
}

fn load(name: &str, value: &Object) -> Outcome<Object> {
    let text = match (value.usable()?, value.thing()) {
        (_, Some(Opaque::Module(module))) => module.text().into(),
        _ if name == "load_text" => return Ok(value.clone()),
        (Object::Str(text), _) => text.clone(),
        (Object::Bytes(bytes), _) => String::from_utf8_lossy(bytes).into_owned().into(),
        _ => return Err(Fault::syntax(&format_args!("Unable to load {} from a {}", &name[5..], value.type_name()))),
    };
    match name {
        "load_yaml" => match yaml::load(&text, "text") {
            Ok(value) => Ok(Object::from_value(&value, false)),
            Err(error) => Err(Fault::led_by(YAML_LEAD, error)),
        },
        "load_json" => match json::parse(&text) {
            Ok(value) => Ok(Object::from_value(&value, false)),
            Err(error) => Err(Fault::led_by("Jinja syntax error: Unable to load json: ", error)),
        },
        _ => Ok(Object::Str(text)),
    }
}

fn write(name: &str, value: &Object, arguments: Arguments) -> Outcome<String> {
    match name {
        "yaml" | "dict_to_sls_yaml_params" => {
            let ([], [flow]) = arguments.bind(name, [], ["flow_style"])?;
            let flow = match flow {
                Some(Object::None) => Flow::Innermost,
                flow if flag(flow.clone(), name == "yaml")? => Flow::Always,
                _ => Flow::Never,
            };
            let single = |pair| Object::Dict(Dict::of(false, vec![pair]));
            let value =
                if name == "yaml" { value } else { &Object::list(value.pairs()?.into_iter().map(single).collect()) };
            let text = dump::to_string(&value.to_sorted_value()?, &dump::Style { flow, ..dump::Style::default() })?;
            Ok(text.trim().into())
        }
        "json" => {
            let ([], [sort_keys, indent]) = arguments.bind(name, [], ["sort_keys", "indent"])?;
            to_json(value, indent, flag(sort_keys, true)?, false)
        }
        "tojson" => {
            if arguments.positional.len() > 1 {
                fail!("tojson() takes only the indent by position");
            }
            let names = ["indent", "sort_keys", "ensure_ascii", "separators"];
            let ([], [indent, sort_keys, ascii, separators]) = arguments.bind(name, [], names)?;
            let has_lines = given(indent.clone()).is_some();
            let mut text = to_json(value, indent, flag(sort_keys, false)?, flag(ascii, true)?)?;
            if let Some(separators) = given(separators) {
                text = with_separators(&text, &separators.items()?, has_lines)?;
            }
            let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
            Ok("<>&'".chars().fold(text, escape))
        }
        _ => arguments.none(name).and_then(|()| Ok(pprint::to_string(value.to_value()?, 1))),
    }
}

fn to_json(value: &Object, indent: Option<Object>, sort_keys: bool, only_ascii: bool) -> Outcome<String> {
    if let Some(Object::Str(margin)) = &indent {
        let mut out = String::new();
        for line in to_json(value, Some(Object::Int(1)), sort_keys, only_ascii)?.split_inclusive('\n') {
            let rest = line.trim_start_matches(' ');
            limits::text_fits(out.len() + margin.len() * (line.len() - rest.len()))?;
            out.extend([&margin.repeat(line.len() - rest.len()), rest]);
        }
        return Ok(out);
    }
    let indent = given(indent).map(|indent| indent.count()).transpose()?;
    if indent.is_some_and(|indent| indent > MAX_INDENT) {
        fail!("the indent is larger than the limit of {MAX_INDENT}");
    }
    let escape = only_ascii.then_some((|_| true) as fn(char) -> bool);
    Ok(json::to_string(&value.to_value()?, &json::Style { indent, sort_keys, escape, finite_only: false }))
}

fn with_separators(json: &str, separators: &[Object], has_lines: bool) -> Outcome<String> {
    let [comma, colon] = separators else { fail!("separators must be a pair") };
    let (mut out, mut rest, mut in_text) = (String::new(), json.chars(), false);
    while let Some(c) = rest.next() {
        match c {
            ',' | ':' if !in_text => {
                out.push_str(if c == ',' { comma } else { colon }.string()?);
                limits::text_fits(out.len())?;
                if c == ':' || !has_lines {
                    rest.next();
                }
            }
            '\\' => out.extend([c].into_iter().chain(rest.next())),
            _ => {
                in_text ^= c == '"';
                out.push(c);
            }
        }
    }
    Ok(out)
}
