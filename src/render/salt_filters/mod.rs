//! The filters and tests that Salt adds to Jinja, as plain functions over [`Value`].

mod call;
mod dates;
pub mod digests;
mod lists;
mod machine;
mod maps;
pub mod network;
mod query;
pub mod random;
#[cfg(test)]
mod tests;
mod text;
mod tuples;
mod xml;

pub use dates::{format_now, format_time};
pub use text::normal_path;

use crate::base::{Error, Map, Result, Value};

/// Takes the filtered value, the other positional arguments, and the keyword arguments.
pub type Filter = fn(&Value, &[Value], &Map) -> Result<Value>;

/// A filter's names, and the filter.
type Table = &'static [(&'static [&'static str], Filter)];

/// Builds a [`Table`] from `"name" | "alias" ("parameter", ...) => body`. A parameter `*` takes all the positional
/// arguments.
macro_rules! table {
    ($($($name:literal)|+ ($($parameter:literal),*) => $body:expr),* $(,)?) => {
        &[$((&[$($name),+], |value, arguments, keywords| {
            $crate::render::salt_filters::call::run(&[$($parameter),*], $body, value, arguments, keywords)
        })),*]
    };
}
use table;

/// A fuzzer's templates must not read the machine's files, its time zones among them.
const TABLES: &[Table] = &[
    #[cfg(not(fuzzing))]
    dates::FILTERS,
    digests::FILTERS,
    lists::FILTERS,
    #[cfg(not(fuzzing))]
    machine::FILTERS,
    maps::FILTERS,
    network::FILTERS,
    query::FILTERS,
    random::FILTERS,
    text::FILTERS,
    tuples::FILTERS,
    xml::FILTERS,
    REFUSED,
];

const REFUSED: Table = &[
    (&["dns_check"], |_, _, _| Err(refusal("dns_check", "salt['dnsutil.A'] resolves a name"))),
    (&["http_query"], |_, _, _| Err(refusal("http_query", "salt['cp.get_file_str'] reads a URL"))),
];

fn refusal(name: &str, cure: &str) -> Error {
    Error::unsupported(format!("natron does not support the filter '{name}'")).hint(cure)
}

pub fn find(name: &str) -> Option<Filter> {
    TABLES.iter().find_map(|table| look_up(table, name))
}

pub fn apply(name: &str, value: &Value, positional: &[Value], keywords: &Map) -> Result<Value> {
    find(name).ok_or_else(|| Error::execution(format!("No filter named '{name}'.")))?(value, positional, keywords)
}

/// Whether it looks at the machine's files, users, clock or time zone.
pub fn reads_machine(name: &str) -> bool {
    [machine::FILTERS, dates::FILTERS].iter().any(|table| look_up(table, name).is_some())
}

/// A test's answer is a boolean.
pub fn find_test(name: &str) -> Option<Filter> {
    look_up(text::TESTS, name)
}

fn look_up(table: Table, name: &str) -> Option<Filter> {
    table.iter().find(|(names, _)| names.contains(&name)).map(|(_, filter)| *filter)
}
