//! `jinja.*`: show what a template would import.

use crate::base::{Error, Result, Value, json, map};
use crate::engine::{Ctx, functions};
use crate::render::Template;

functions! {
    /// Return a variable of a template, such as a formula's `map.jinja`.
    struct LoadMap as "jinja.load_map", Reads => load_map {
        /// The template's path, without `salt://`.
        path: String,
        /// The variable's name.
        value: String,
    }

    /// Return what `import_yaml` makes of a file.
    struct ImportYaml as "jinja.import_yaml", Reads => import_yaml {
        /// The file's path, without `salt://`.
        path: String,
    }

    /// Return what `import_json` makes of a file.
    struct ImportJson as "jinja.import_json", Reads => import_json {
        /// The file's path, without `salt://`.
        path: String,
    }
}

/// `statement` imports from `imported_path` as `imported`.
fn imported(cx: &Ctx, statement: &str, path: String) -> Result<Value> {
    let text = format!("{{% {statement} %}}{{{{ imported | tojson }}}}");
    let variables = map! { "imported_path" => path };
    let template = Template { text: &text, origin: "the import", saltenv: "base", variables, ..Template::default() };
    json::parse(&cx.render_text("jinja", &template)?)
}

fn load_map(args: LoadMap, cx: &Ctx) -> Result<Value> {
    if !args.value.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Err(Error::invocation("'value' must be the name of a variable"));
    }
    imported(cx, &format!("from imported_path import {} as imported with context", args.value), args.path)
}

fn import_yaml(args: ImportYaml, cx: &Ctx) -> Result<Value> {
    imported(cx, "import_yaml imported_path as imported", args.path)
}

fn import_json(args: ImportJson, cx: &Ctx) -> Result<Value> {
    imported(cx, "import_json imported_path as imported", args.path)
}
