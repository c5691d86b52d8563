//! Salt's own filters and tests.

use crate::value::{Map, Result, Value};

pub type Filter = fn(&Value, &[Value], &Map) -> Result<Value>;

const FILTERS: [(&str, Filter); 0] = [];

pub fn find(name: &str) -> Option<Filter> {
    FILTERS.iter().find(|(known, _)| *known == name).map(|(_, filter)| *filter)
}

pub fn find_test(name: &str) -> Option<Filter> {
    find(name)
}
