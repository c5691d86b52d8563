//! The `json_query` filter: JMESPath.

mod functions;
mod parse;

use std::cmp::Ordering;

use parse::Node;

use super::call::{fault, identity, text};
use super::{Table, table};
use crate::base::value::python;
use crate::base::{Result, Value};

pub const FILTERS: Table = table! {
    "json_query"("expr") => |call| Search::default().find(&parse::parse(text(call.required("expr")?)?)?, call.value),
};

/// A short query can double its data at every step, so what it copies is counted.
const MAX_COPIED_BYTES: usize = 1 << 30;

#[derive(Default)]
struct Search {
    copied: std::cell::Cell<usize>,
}

impl Search {
    fn find(&self, node: &Node, data: &Value) -> Result<Value> {
        let found = self.step(node, data)?;
        self.copied.set(self.copied.get() + size(&found));
        if self.copied.get() > MAX_COPIED_BYTES {
            return Err(fault(format!("the query handles more than the limit of {} MiB", MAX_COPIED_BYTES >> 20)));
        }
        Ok(found)
    }

    fn step(&self, node: &Node, data: &Value) -> Result<Value> {
        Ok(match (node, data) {
            (Node::Current, _) => data.clone(),
            (Node::Literal(value), _) => value.clone(),
            (Node::Field(name), _) => data.get(name).cloned().into(),
            (Node::Index(index), Value::List(items)) => {
                let from_start = if *index < 0 { index + items.len() as i64 } else { *index };
                usize::try_from(from_start).ok().and_then(|at| items.get(at)).cloned().into()
            }
            (Node::Slice(bounds), Value::List(items)) => slice(items, *bounds)?,
            (Node::Flatten, Value::List(items)) => {
                items.iter().flat_map(|item| item.as_list().unwrap_or(std::slice::from_ref(item))).cloned().collect()
            }
            (Node::Values, Value::Map(map)) => map.values().cloned().collect(),
            (Node::Where(condition), Value::List(items)) => {
                let answers = self.find_in_each(condition, items)?;
                items.iter().zip(answers).filter(|(_, answer)| is_true(answer)).map(|(item, _)| item.clone()).collect()
            }
            (Node::Each(each), Value::List(items)) => {
                self.find_in_each(each, items)?.into_iter().filter(|found| !found.is_null()).collect()
            }
            (Node::Not(inner), _) => (!is_true(&self.find(inner, data)?)).into(),
            (Node::Binary(sign, left, right), _) => self.binary(sign, self.find(left, data)?, right, data)?,
            (Node::List(_) | Node::Map(_), Value::Null) => Value::Null,
            (Node::List(items), _) => items.iter().map(|item| self.find(item, data)).collect::<Result<_>>()?,
            (Node::Map(entries), _) => Value::Map(
                entries.iter().map(|(key, value)| Ok((key.into(), self.find(value, data)?))).collect::<Result<_>>()?,
            ),
            (Node::Function(name, arguments), _) => self.call(name, arguments, data)?,
            (Node::Reference(_), _) => {
                return Err(fault("'&' belongs in an argument of map, sort_by, min_by or max_by"));
            }
            _ => Value::Null,
        })
    }

    fn find_in_each(&self, node: &Node, items: &[Value]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.find(node, item)).collect()
    }

    fn binary(&self, sign: &str, left: Value, right: &Node, data: &Value) -> Result<Value> {
        match sign {
            "|" => return self.find(right, &left),
            "||" | "&&" if is_true(&left) == (sign == "||") => return Ok(left),
            _ => {}
        }
        let right = self.find(right, data)?;
        let holds: fn(Ordering) -> bool = match sign {
            "||" | "&&" => return Ok(right),
            "==" | "!=" => {
                let is_equal = left.kind() == right.kind() && identity(&left) == identity(&right);
                return Ok((is_equal == (sign == "==")).into());
            }
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            ">" => Ordering::is_gt,
            _ => Ordering::is_ge,
        };
        if has_order(&left) && has_order(&right) && left.kind() != right.kind() {
            return Err(fault("the query compares text with a number"));
        }
        Ok((has_order(&left) && has_order(&right)).then(|| holds(python::order(&left, &right))).into())
    }
}

fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(size).sum(),
            Value::Map(map) => map.iter().map(|(key, value)| size(key) + size(value)).sum(),
            _ => 0,
        }
}

/// Unlike in Python, zero is true.
fn is_true(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::Float(_)) || value.is_truthy()
}

fn has_order(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::Float(_) | Value::Str(_))
}

fn slice(items: &[Value], [start, stop, step]: [Option<i64>; 3]) -> Result<Value> {
    let (length, step) = (items.len() as i64, step.unwrap_or(1));
    let stride = usize::try_from(step.unsigned_abs()).ok().filter(|stride| *stride > 0);
    let stride = stride.ok_or_else(|| fault("a slice's step cannot be zero"))?;
    let place = |index: Option<i64>, absent: i64| {
        let shifted =
            index.map(|index| if index < 0 { index + length } else { index }.saturating_add((step < 0).into()));
        shifted.unwrap_or(absent).clamp(0, length) as usize
    };
    Ok(if step > 0 {
        items.get(place(start, 0)..place(stop, length)).unwrap_or_default().iter().step_by(stride).cloned().collect()
    } else {
        items
            .get(place(stop, 0)..place(start, length))
            .unwrap_or_default()
            .iter()
            .rev()
            .step_by(stride)
            .cloned()
            .collect()
    })
}
