//! Python's equality, order and `in`.

use std::cmp::Ordering;

use super::{Kind, Object};
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::limits;

impl Object {
    pub fn equals(&self, other: &Self) -> Outcome<bool> {
        self.equals_at(other, 0)
    }

    fn equals_at(&self, other: &Self, depth: usize) -> Outcome<bool> {
        Ok(match (self.usable()?, other.usable()?) {
            _ if self.is_same(other) => true,
            (Self::Blank(_), Self::Blank(_)) => true,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Sequence(a), Self::Sequence(b)) if a.kind.name() == b.kind.name() && a.len() == b.len() => {
                let depth = limits::deeper(depth)?;
                limits::step()?;
                for (left, right) in a.iter().zip(b.iter()) {
                    let is_set = matches!(a.kind, Kind::Keys | Kind::Items);
                    if !(left.equals_at(&right, depth)? || is_set && other.contains_at(&left, depth)?) {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Dict(a), Self::Dict(b)) if a.len() == b.len() => {
                let depth = limits::deeper(depth)?;
                limits::step()?;
                for (key, left) in a.pairs() {
                    if !b.get(&key).map_or(Ok(false), |right| left.equals_at(&right, depth))? {
                        return Ok(false);
                    }
                }
                true
            }
            _ => self.numeric_order(other).flatten() == Some(Ordering::Equal),
        })
    }

    fn numeric_order(&self, other: &Self) -> Option<Option<Ordering>> {
        match (self.as_int(), other.as_int()) {
            (Some(a), Some(b)) => Some(Some(a.cmp(&b))),
            _ => Some(self.as_float()?.partial_cmp(&other.as_float()?)),
        }
    }

    /// `None` if a NaN is involved.
    fn order(&self, sign: &str, other: &Self, depth: usize) -> Outcome<Option<Ordering>> {
        if let Some(order) = self.numeric_order(other) {
            return Ok(order);
        }
        Ok(Some(match (self.defined()?, other.defined()?) {
            (Self::Str(a), Self::Str(b)) => (**a).cmp(&**b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Sequence(a), Self::Sequence(b)) if a.kind.name() == b.kind.name() => {
                let depth = limits::deeper(depth)?;
                for (left, right) in a.iter().zip(b.iter()) {
                    if !left.equals_at(&right, depth)? {
                        return left.order(sign, &right, depth);
                    }
                }
                a.len().cmp(&b.len())
            }
            _ => {
                fail!("'{sign}' not supported between instances of '{}' and '{}'", self.type_name(), other.type_name())
            }
        }))
    }

    pub fn compare(&self, sign: &str, other: &Self) -> Outcome<bool> {
        let holds = match sign {
            "==" | "!=" => return Ok(self.equals(other)? == (sign == "==")),
            "in" | "not in" => return Ok(other.contains_at(self, 0)? == (sign == "in")),
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            ">" => Ordering::is_gt,
            _ => Ordering::is_ge,
        };
        Ok(self.order(sign, other, 0)?.is_some_and(holds))
    }

    fn contains_at(&self, wanted: &Self, depth: usize) -> Outcome<bool> {
        Ok(match (self.usable()?, wanted) {
            (Self::Blank(_), _) => false,
            (Self::Str(text), Self::Str(part)) => text.contains(&**part),
            (Self::Str(_), _) => {
                fail!("'in <string>' requires string as left operand, not {}", wanted.defined()?.type_name())
            }
            (Self::Bytes(bytes), Self::Bytes(part)) => memchr::memmem::find(bytes, part).is_some(),
            (Self::Dict(dict), _) => dict.get(wanted.hashable()?).is_some(),
            (Self::Sequence(sequence), _) => {
                for item in sequence.iter() {
                    if item.equals_at(wanted, depth)? {
                        return Ok(true);
                    }
                }
                false
            }
            _ => fail!("argument of type '{}' is not iterable", self.type_name()),
        })
    }
}

/// The items of `(key, item)` pairs in stable order. A merge sort, since comparing can fail or meet a NaN.
pub fn sort_by_keys(pairs: Vec<(Object, Object)>, reverse: bool) -> Outcome<Vec<Object>> {
    let mut order: Vec<usize> = (0..pairs.len()).collect();
    let mut width = 1;
    while width < order.len() {
        let mut merged = Vec::with_capacity(order.len());
        for run in order.chunks(2 * width) {
            let (mut left, mut right) = run.split_at(width.min(run.len()));
            while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
                let (low, high) = if reverse { (a, b) } else { (b, a) };
                let side = if pairs[low].0.compare("<", &pairs[high].0)? { &mut right } else { &mut left };
                merged.extend(side.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        (order, width) = (merged, 2 * width);
    }
    Ok(order.into_iter().map(|index| pairs[index].1.clone()).collect())
}
