//! The tree's Python: its syntax, its imports, and the functions that it calls.

use super::report::{Report, Severity};
use super::templates::{self, File};
use crate::base::{Error, Value, map, text};
use crate::engine::extensions::{Kind, Side};
use crate::engine::fileserver::FileRoots;
use crate::engine::{Ctx, Url};

pub fn examine(cx: &Ctx, files: &FileRoots, report: &mut Report) {
    let index = cx.index();
    index.fault.iter().for_each(|fault| report.error("", fault.clone()));
    for extension in &index.files {
        report.count("extensions", 1);
        let path = extension.origin.trim_start_matches("salt://");
        let shown = templates::shown_path(files, &extension.saltenv, path).filter(|_| !extension.saltenv.is_empty());
        let shown = shown.unwrap_or_else(|| extension.origin.clone());
        if extension.kind.side() == Side::Nowhere {
            let error = Error::unsupported(format!("natron does not run the extensions in _{}", extension.kind.name()));
            report.error(&shown, error.hint("keep Salt for what it does, or remove it"));
            continue;
        }
        match Url::parse(&extension.origin, &extension.saltenv).and_then(|url| cx.files.load(&url)) {
            Ok(content) => {
                let text = text::lossy(content.unwrap_or_default().to_vec()).trim_start_matches('\u{feff}').into();
                let file = File { shown, saltenv: extension.saltenv.clone(), path: path.into(), text };
                examine_python(cx, &file, report);
                // A runner's `__salt__` holds runners.
                if extension.kind != Kind::Runners {
                    templates::examine_calls(cx, &file, &file.text.replace("__salt__", "salt"), true, report);
                }
            }
            Err(error) => report.error(&shown, error),
        }
    }
}

pub fn examine_python(cx: &Ctx, file: &File, report: &mut Report) {
    let found = cx.python("checking it", "check.check", map! { "text" => &file.text, "origin" => &file.shown });
    let found = found.map_err(|error| report.error(&file.shown, error)).unwrap_or_default();
    for finding in found.as_list().unwrap_or_default() {
        let field = |key| finding.get(key).map(Value::to_string).unwrap_or_default();
        let (name, line) = (field("name"), field("line").parse().unwrap_or_default());
        let (severity, message, cure) = match (field("kind").as_str(), name.as_str()) {
            ("syntax", _) => (Severity::Error, format!("it is not Python 3: {name}"), "correct it".to_owned()),
            ("salt", _) => (
                Severity::Error,
                format!("natron does not provide {name}"),
                "do without it, or keep Salt's package where it runs".into(),
            ),
            (_, "yaml" | "distro") => continue,
            _ => (
                Severity::Note,
                format!("it imports {name}"),
                format!("install that for python3 where it runs, perhaps as python3-{name}"),
            ),
        };
        report.add(severity, &file.shown, line, Error::unsupported(message).hint(cure));
    }
}
