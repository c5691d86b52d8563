//! Salt's `pprint` format: Python literals with sorted keys, broken where they pass 80 columns.

use std::io;

use super::Document;
use super::printer::Printer;
use crate::base::Value;
pub use crate::base::pprint::to_string;

pub fn write(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    let value = match document {
        Document::Map(entries) => {
            Value::Map(entries.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect())
        }
        Document::Other(value) => value.clone(),
    };
    printer.push(&to_string(value, printer.options.spaces().unwrap_or(1)))
}
