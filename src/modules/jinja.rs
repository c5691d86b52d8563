//! `jinja.*`: show what a template would import.

use crate::engine::{Ctx, Entry, Function, args};
use crate::render::Template;
use crate::value::{Error, Result, Value, json, map};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<LoadMap>(), Entry::of::<ImportYaml>(), Entry::of::<ImportJson>()];

args! {
    /// Return a variable of a template, such as a formula's `map.jinja`.
    struct LoadMap as "jinja.load_map", Reads {
        /// The template's path, without `salt://`.
        path: String,
        /// The variable's name.
        value: String,
    }

    /// Return what `import_yaml` makes of a file.
    struct ImportYaml as "jinja.import_yaml", Reads {
        /// The file's path, without `salt://`.
        path: String,
    }

    /// Return what `import_json` makes of a file.
    struct ImportJson as "jinja.import_json", Reads {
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

impl Function for LoadMap {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        if !self.value.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(Error::invocation("'value' must be the name of a variable"));
        }
        imported(cx, &format!("from imported_path import {} as imported with context", self.value), self.path)
    }
}

impl Function for ImportYaml {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        imported(cx, "import_yaml imported_path as imported", self.path)
    }
}

impl Function for ImportJson {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        imported(cx, "import_json imported_path as imported", self.path)
    }
}
