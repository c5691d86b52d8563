//! salt-key's format: ids under a heading for each state, perhaps with a key or fingerprint beside each.

use std::io;

use super::printer::{END_COLOR, GREEN, Printer, RED};
use super::{Document, nested};
use crate::base::Value;
use crate::base::terminal::printable_line;

const MAGENTA: &str = "\x1b[0;35m";
const LIGHT_MAGENTA: &str = "\x1b[0;1;35m";

struct Section {
    name: &'static str,
    heading: &'static str,
    heading_color: &'static str,
    color: &'static str,
}

const SECTIONS: [Section; 5] = [
    Section { name: "local", heading: "Local Keys:", heading_color: LIGHT_MAGENTA, color: MAGENTA },
    Section { name: "minions", heading: "Accepted Keys:", heading_color: "\x1b[0;1;32m", color: GREEN },
    Section { name: "minions_denied", heading: "Denied Keys:", heading_color: LIGHT_MAGENTA, color: MAGENTA },
    Section { name: "minions_pre", heading: "Unaccepted Keys:", heading_color: "\x1b[0;1;31m", color: RED },
    Section { name: "minions_rejected", heading: "Rejected Keys:", heading_color: "\x1b[0;1;34m", color: "\x1b[0;34m" },
];

/// An id, and what stands beside it.
type Row<'a> = (&'a str, Option<&'a str>);

/// As in Salt, data of another shape is shown as `nested`.
pub fn write(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    let Some(sections) = sections_of(&document) else { return nested::write(printer, document) };
    for (section, rows) in sections {
        nested::line(printer, 0, section.heading_color, section.heading, "")?;
        for (id, detail) in rows {
            // Anyone who reaches the master chooses an id, and scripts read these lines.
            printer.display(format_args!("{}{}", printer.color(section.color), printable_line(id)))?;
            if let Some(detail) = detail {
                printer.push(":  ")?;
                printer.text(detail)?;
            }
            printer.display(format_args!("{}\n", printer.color(END_COLOR)))?;
        }
    }
    Ok(())
}

fn sections_of<'a>(document: &Document<'a>) -> Option<Vec<(&'static Section, Vec<Row<'a>>)>> {
    let Document::Map(entries) = document else { return None };
    let mut sections = Vec::new();
    for (name, keys) in entries {
        let section = SECTIONS.iter().find(|section| name.as_str() == Some(section.name))?;
        let mut rows: Vec<Row<'a>> = match keys {
            Value::List(ids) => ids.iter().map(|id| Some((id.as_str()?, None))).collect::<Option<_>>()?,
            Value::Map(keys) => {
                keys.iter().map(|(id, key)| Some((id.as_str()?, Some(key.as_str()?)))).collect::<Option<_>>()?
            }
            _ => return None,
        };
        rows.sort_unstable();
        sections.push((section, rows));
    }
    sections.sort_by_key(|(section, _)| section.name);
    Some(sections)
}
