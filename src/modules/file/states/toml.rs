//! Data as TOML, laid out as Python's `toml` package does.

use std::collections::VecDeque;

use crate::base::{Map, Value, json};

/// `None` for what TOML cannot hold: binary data, or nothing in a list. Keys without a value are left out.
pub fn document(data: &Map) -> Option<String> {
    let mut text = String::new();
    write_table(&mut text, "", data)?;
    Some(text)
}

/// A table's own values, then the tables below it, level by level.
fn write_table(text: &mut String, path: &str, table: &Map) -> Option<()> {
    let mut pending = VecDeque::from([(path.to_owned(), table)]);
    while let Some((own_path, table)) = pending.pop_front() {
        let (mut body, mut lists, mut has_tables) = (String::new(), String::new(), false);
        for (name, value) in table {
            let below = format!("{own_path}{}{}", if own_path.is_empty() { "" } else { "." }, key(name));
            match value {
                Value::Null => {}
                Value::Map(table) => {
                    has_tables = true;
                    pending.push_back((below, table));
                }
                Value::List(items) if !items.is_empty() && items.iter().all(|item| item.as_map().is_some()) => {
                    for item in items {
                        lists += &format!("[[{below}]]\n");
                        write_table(&mut lists, &below, item.as_map()?)?;
                        end_paragraph(&mut lists);
                    }
                }
                plain => body += &format!("{} = {}\n", key(name), inline(plain)?),
            }
        }
        if own_path != path && (!has_tables || !body.is_empty() || !lists.is_empty()) {
            end_paragraph(text);
            *text += &format!("[{own_path}]\n");
        }
        text.extend([body, lists]);
    }
    Some(())
}

fn end_paragraph(text: &mut String) {
    if !text.is_empty() && !text.ends_with("\n\n") {
        text.push('\n');
    }
}

fn quoted(text: &str) -> String {
    let escape: fn(char) -> bool = |c| c == '\x7f';
    json::to_string(
        &text.into(),
        &json::Style { indent: None, sort_keys: false, escape: Some(escape), finite_only: false },
    )
}

fn key(name: &Value) -> String {
    let name = name.to_string();
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name } else { quoted(&name) }
}

fn inline(value: &Value) -> Option<String> {
    Some(match value {
        Value::Null | Value::Bytes(_) => return None,
        Value::Bool(flag) => flag.to_string(),
        Value::Int(_) | Value::Float(_) => value.to_string(),
        Value::Str(text) => quoted(text),
        Value::List(items) => {
            format!("[{}]", items.iter().map(|item| Some(format!(" {},", inline(item)?))).collect::<Option<String>>()?)
        }
        Value::Map(table) => {
            let given = table.iter().filter(|(_, value)| !value.is_null());
            let pairs = given.map(|(name, value)| Some(format!("{} = {}", key(name), inline(value)?)));
            format!("{{ {} }}", pairs.collect::<Option<Vec<_>>>()?.join(", "))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    #[test]
    fn tables_follow_the_plain_values() {
        let data =
            "{a: {b: {c: 1}}, n: null, 'x y': \"q\\\"\\n\", l: [1.5, true], s: [{k: 1, t: {u: 2}}, {k: 2}], e: {}}";
        let expected = "\"x y\" = \"q\\\"\\n\"\nl = [ 1.5, true,]\n[[s]]\nk = 1\n\n[s.t]\nu = 2\n\n[[s]]\nk = 2\n\n[e]\n\n[a.b]\nc = 1\n";
        assert_eq!(document(yaml::load(data, "data").unwrap().as_map().unwrap()).unwrap(), expected);
    }
}
