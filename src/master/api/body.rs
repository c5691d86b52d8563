//! A request's body as a value: JSON, YAML or a form.

use std::collections::HashSet;

use hyper::StatusCode;

use super::reply::Failure;
use crate::base::{Error, Map, Result, Value, json, yaml};

pub fn parse(content_type: &str, bytes: &[u8]) -> Result<Value, Failure> {
    if bytes.is_empty() {
        return Ok(Value::Null);
    }
    let text = str::from_utf8(bytes).map_err(|_| Error::usage("The body is not UTF-8"))?;
    Ok(match &*content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase() {
        "application/json" => json::parse(text).map_err(|_| Error::usage("Invalid JSON document"))?,
        "application/x-yaml" | "application/yaml" | "text/yaml" => {
            refuse_aliases(text)?;
            yaml::load(text, "body").map_err(|_| Error::usage("Invalid YAML document"))?
        }
        // curl gives this type to any `-d`, and salt-api's manual sends JSON so.
        "application/x-www-form-urlencoded" if text.starts_with("[{") => return parse("application/json", bytes),
        "application/x-www-form-urlencoded" => form(text)?.into(),
        "text/plain" => json::parse(text).unwrap_or_else(|_| text.into()),
        _ => return Err(Failure::new(StatusCode::NOT_ACCEPTABLE, "Content type not supported")),
    })
}

/// With aliases, a small body from a stranger could fill the memory. It errs on the side of refusing.
pub fn refuse_aliases(text: &str) -> Result<()> {
    let names_after = |mark: char| {
        // Nothing of YAML's starts right after `>`, so a shell's `2>&1` is no anchor.
        let pieces = text.split(mark).zip(text.split(mark).skip(1)).filter(|it| !it.0.ends_with('>')).map(|it| it.1);
        let names =
            pieces.filter_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').next());
        names.filter(|name| !name.is_empty()).collect::<HashSet<_>>()
    };
    match names_after('&').is_disjoint(&names_after('*')) {
        true => Ok(()),
        false => Err(Error::usage("YAML aliases are not taken").hint("send JSON, with such text in `kwarg`")),
    }
}

pub fn percent_decode(text: &str) -> Result<String> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| Error::usage("A percent-encoded value is not UTF-8"))
}

/// A repeated name gives a list. `arg` and `kwarg` are typed as on a command line.
fn form(text: &str) -> Result<Map> {
    let mut fields = indexmap::IndexMap::<String, Vec<Value>>::new();
    for (name, value) in text.split('&').filter_map(|pair| pair.split_once('=')) {
        let (name, value) = (percent_decode(&name.replace('+', " "))?, percent_decode(&value.replace('+', " "))?);
        let value = match &*name {
            "arg" | "kwarg" if refuse_aliases(&value).is_ok() => yaml::load_word(&value),
            _ => value.into(),
        };
        fields.entry(name).or_default().push(value);
    }
    let field = |(name, mut values): (String, Vec<Value>)| {
        let value = if values.len() == 1 && name != "arg" { values.remove(0) } else { values.into() };
        (name.into(), value)
    };
    Ok(fields.into_iter().map(field).collect())
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn a_form_is_read_as_salt_reads_it() {
        let fields = Value::from(form("tgt=a+b&arg=1&arg=x%3D2&kwarg={k:+true}&password=007&bare").unwrap());
        assert_eq!(fields.repr(), "{'tgt': 'a b', 'arg': [1, 'x=2'], 'kwarg': {'k': True}, 'password': '007'}");
    }

    #[test]
    fn aliases_are_refused() {
        assert!(parse("text/yaml", b"[&a x, *a]").is_err());
        assert!(parse("text/yaml", b"{tgt: '*', arg: [a && b *1 2>&1]}").is_ok());
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_field_survives_a_form(text in any_text()) {
            let fields = form(&format!("password={}", utf8_percent_encode(&text, NON_ALPHANUMERIC))).unwrap();
            prop_assert_eq!(fields.get("password"), Some(&Value::from(text)));
        }

        #[test]
        fn a_bad_body_is_the_clients_fault(text in "[a-z&=%+*\\[\\]{}:,\"0-9 \n]{0,30}") {
            for kind in ["application/json", "text/yaml", "application/x-www-form-urlencoded"] {
                prop_assert!(parse(kind, text.as_bytes()).err().is_none_or(|it| it.status == StatusCode::BAD_REQUEST));
            }
        }
    }
}
