//! Jinja's lexer, parser and evaluator. A fuzzer's build lacks the filters that look at the machine.

use std::rc::Rc;

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, yaml};
use crate::render::{Renderer, Template, World};

const ORIGIN: &str = "salt://a/init.sls";

/// Files, grains and a pillar in memory. Each of its functions returns its last argument.
struct Closed {
    data: Value,
    pillar: Rc<Value>,
    settings: Map,
}

impl Closed {
    fn new() -> Self {
        let data = yaml::load(include_str!("../../tests/recorded/jinja-world.yml"), "world").expect("it is YAML");
        Self { pillar: Rc::new(data.get("pillar").cloned().unwrap_or_default()), data, settings: Map::new() }
    }

    fn render(&self, text: &str) -> Result<(String, Vec<usize>)> {
        let (path, sls) = (Some("a/init.sls"), Some("a"));
        let template = Template { text, origin: ORIGIN, saltenv: "base", path, sls, variables: Map::new() };
        Renderer::default().text_with_lines(self, &template)
    }
}

impl World for Closed {
    fn secrets(&self) -> Option<&crate::base::secrets::Secrets> {
        None
    }

    fn source(&self, _: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        Ok(self.data.get("files").and_then(|files| files.get(path)).map(|text| text.to_string().as_bytes().into()))
    }

    fn has_function(&self, name: &str) -> bool {
        !name.starts_with("no.")
    }

    fn call_function(&self, _: &str, mut arguments: Vec<Argument>) -> Result<Value> {
        arguments.pop().map(|last| last.value).ok_or_else(|| Error::invocation("an argument is missing"))
    }

    fn one_grain(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.all_grains()?.get(name).cloned())
    }

    fn all_grains(&self) -> Result<Map> {
        Ok(self.data.get("grains").and_then(Value::as_map).cloned().unwrap_or_default())
    }

    fn whole_pillar(&self) -> Result<Rc<Value>> {
        Ok(self.pillar.clone())
    }

    fn settings(&self) -> &Map {
        &self.settings
    }
}

pub fn jinja(input: &[u8]) {
    thread_local! {
        static WORLD: Closed = Closed::new();
    }
    let Ok(text) = str::from_utf8(input) else { return };
    WORLD.with(|world| {
        if let Err(error) = world.render(text) {
            assert!(error.message.contains(ORIGIN), "the template is not named: {error}");
        }
        if !text.contains("endraw") && !text.contains('\r') {
            let raw = world.render(&format!("<{{% raw %}}{text}{{% endraw %}}>")).map(|(output, _)| output);
            assert_eq!(raw, Ok(format!("<{text}>")));
        }
    });
}
