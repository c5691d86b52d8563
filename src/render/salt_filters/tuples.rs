//! Python's `zip` and `itertools` as filters. Each gives a list of rows.

use std::borrow::Cow;

use super::call::{Call, count, items, within_limit};
use super::{Table, table};
use crate::base::{Result, Value};

pub const FILTERS: Table = table! {
    "zip"("*") => |call| {
        let lists = lists(call)?;
        Ok(side_by_side(&lists, lists.iter().map(|list| list.len()).min(), None))
    },
    "zip_longest"("*", "fillvalue") => |call| {
        let lists = lists(call)?;
        Ok(side_by_side(&lists, lists.iter().map(|list| list.len()).max(), call.optional("fillvalue")))
    },
    "compress"("selectors") => |call| {
        let (items, selectors) = (items(call.value)?, items(call.required("selectors")?)?);
        Ok(items.iter().zip(&*selectors).filter(|(_, selector)| selector.is_truthy()).map(|(item, _)| item.clone()).collect())
    },
    "product"("*", "repeat") => |call| {
        let lists = lists(call)?;
        let width = within_limit(lists.len().saturating_mul(call.count("repeat")?.unwrap_or(1)))?;
        let list_at = |column: usize| &lists[column % lists.len()];
        let rows = choose(width, &|row| (0..list_at(row.len()).len()).collect())?;
        let fill = |row: &Vec<usize>| row.iter().enumerate().map(|(column, at)| list_at(column)[*at].clone()).collect::<Value>();
        Ok(rows.iter().map(fill).collect())
    },
    "permutations"("r") => |call| {
        pick(call, call.count("r")?, |row, length| (0..length).filter(|at| !row.contains(at)).collect())
    },
    "combinations"("r") => |call| {
        pick(call, Some(count(call.required("r")?)?), |row, length| (row.last().map_or(0, |last| last + 1)..length).collect())
    },
    "combinations_with_replacement"("r") => |call| {
        pick(call, Some(count(call.required("r")?)?), |row, length| (row.last().map_or(0, |last| *last)..length).collect())
    },
};

fn lists<'a>(call: &Call<'a>) -> Result<Vec<Cow<'a, [Value]>>> {
    std::iter::once(call.value).chain(call.arguments).map(items).collect()
}

fn side_by_side(lists: &[Cow<[Value]>], length: Option<usize>, filler: Option<&Value>) -> Value {
    let row = |at| lists.iter().map(|list| list.get(at).or(filler).cloned().unwrap_or_default()).collect::<Value>();
    (0..length.unwrap_or(0)).map(row).collect()
}

fn pick(call: &Call, width: Option<usize>, next: fn(&[usize], usize) -> Vec<usize>) -> Result<Value> {
    let pool = items(call.value)?;
    let rows = choose(width.unwrap_or(pool.len()), &|row| next(row, pool.len()))?;
    Ok(rows.iter().map(|row| row.iter().map(|at| pool[*at].clone()).collect::<Value>()).collect())
}

/// Every row of `width` indexes, where `next` gives those that may follow the start of a row.
fn choose(width: usize, next: &dyn Fn(&[usize]) -> Vec<usize>) -> Result<Vec<Vec<usize>>> {
    let (mut rows, mut made) = (vec![Vec::new()], 0);
    for column in 0..within_limit(width)? {
        for row in std::mem::take(&mut rows) {
            let choices = next(&row);
            made = within_limit(made + choices.len() * (column + 1))?;
            rows.extend(choices.into_iter().map(|at| [&row[..], &[at]].concat()));
        }
    }
    Ok(rows)
}
