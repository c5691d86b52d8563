//! Templates that use each other: import, include and inheritance.

use std::cell::RefCell;
use std::rc::Rc;

use super::Scope;
use super::context::place_of;
use crate::base::Error;
use crate::render::jinja::fault::{Fault, Outcome, YAML_LEAD};
use crate::render::jinja::interpreter::{Interpreter, Loaded};
use crate::render::jinja::library::Arguments;
use crate::render::jinja::limits::{self, Level};
use crate::render::jinja::object::frames::{BlockRef, Frame, Inheritance, Module};
use crate::render::jinja::object::{Dict, Object, Opaque};
use crate::render::jinja::output::Output;
use crate::render::jinja::syntax::tree::{Binding, Block, Expr, Name, Parsed};
use crate::render::jinja::text::Text;
use crate::render::jinja::unix_lines;

impl Module {
    pub fn text(&self) -> &str {
        &self.output.text
    }

    pub(super) fn exported(&self, name: &str) -> Option<Object> {
        self.scope.exported(name)
    }
}

impl BlockRef {
    fn block(&self) -> Option<Rc<Block>> {
        self.inheritance.blocks.borrow().iter().filter(|block| block.name == self.name).nth(self.generation).cloned()
    }

    pub(super) fn attribute(&self, name: &str) -> Option<Object> {
        let parent = Self { generation: self.generation + 1, ..self.clone() };
        (name == "super" && parent.block().is_some()).then(|| Opaque::Block(parent).into())
    }
}

impl Interpreter<'_> {
    /// Gives the scope of the template's own variables.
    pub(super) fn run_template(
        &self,
        mut parsed: Rc<Parsed>,
        outer: Rc<Scope>,
        out: &mut Output,
    ) -> Outcome<Rc<Scope>> {
        let top = Scope::within(Some(outer));
        let blocks = RefCell::new(parsed.blocks.clone());
        let inheritance = Rc::new(Inheritance { top: top.clone(), blocks, parent: RefCell::default() });
        let (mut children, mut levels) = (Vec::new(), Vec::new());
        let mut run = || loop {
            let frame = Frame { source: parsed.source.clone(), scope: top.clone(), inheritance: inheritance.clone() };
            self.run(&parsed.body, &frame, out)?;
            let Some((parent, length, line)) = inheritance.parent.take() else { return Outcome::Ok(()) };
            out.truncate(length);
            children.push((frame.source, line));
            levels.push(Level::enter()?);
            parsed = parent;
        };
        match run() {
            Ok(()) => Ok(top),
            Err(fault) => {
                Err(children.iter().rfold(fault, |fault, (child, line)| fault.through("extended by").at(child, *line)))
            }
        }
    }

    /// The plain path, and the next `tpldir`. `./` and `../` start where the last template that was not named so is.
    fn resolve(&self, name: &str) -> Option<(String, String)> {
        let (path, folder) = if matches!(name.split('/').next(), Some("." | "..")) {
            let folder = self.place.borrow().iter().find(|(name, _)| *name == "tpldir")?.1.clone();
            (format!("{folder}/{name}"), folder)
        } else {
            (name.into(), name.rsplit_once('/').map_or("", |(folder, _)| folder).into())
        };
        let mut steps = Vec::new();
        for step in path.split('/') {
            match step {
                "" | "." => {}
                ".." => _ = steps.pop()?,
                _ => steps.push(step),
            }
        }
        Some((if path.starts_with('/') { "/" } else { "" }.to_owned() + &steps.join("/"), folder))
    }

    fn load(&self, name: &str) -> Outcome<Option<Rc<Parsed>>> {
        if let Some(loaded) = self.loaded.borrow().get(name) {
            return Ok(Some(loaded.parsed.clone()));
        }
        let Some((path, folder)) = self.resolve(name) else { return Ok(None) };
        // As in Salt, an absolute path names a file of the machine.
        let is_local = path.starts_with('/');
        let bytes = if is_local {
            self.world.machine_file(&path)?.map(|text| text.into_bytes().into())
        } else {
            self.world.source(self.template.saltenv, &path)?
        };
        self.place.replace(place_of(name, &folder));
        let Some(bytes) = bytes else { return Ok(None) };
        limits::text_fits(bytes.len())?;
        // Pillar files are not served as salt:// files.
        let is_served = !is_local && self.template.origin.starts_with("salt://");
        let origin = if is_served { format!("salt://{path}") } else { path };
        let Ok(text) = str::from_utf8(&bytes) else {
            return Err(Fault::general(&format_args!("{origin} is not UTF-8 text")).hint("save it as UTF-8"));
        };
        let text = unix_lines(text.strip_prefix('\u{feff}').unwrap_or(text));
        let parsed =
            self.shared.parse(&origin, text, None, self.options).map_err(|fault| fault.through("loaded from"))?;
        self.loaded.borrow_mut().insert(name.into(), Loaded { parsed: parsed.clone(), module: None });
        Ok(Some(parsed))
    }

    /// The first of these names that has a file.
    fn find(&self, names: &Object) -> Outcome<Option<(Text, Rc<Parsed>)>> {
        let names = if let Object::Sequence(names) = names.defined()? { names.to_vec() } else { vec![names.clone()] };
        for name in names.iter().filter(|name| !name.is_undefined()) {
            if let Some(parsed) = self.load(name.string()?)? {
                return Ok(Some((name.text()?, parsed)));
            }
        }
        Ok(None)
    }

    fn require(&self, names: &Object) -> Outcome<(Text, Rc<Parsed>)> {
        if let Some(found) = self.find(names)? {
            return Ok(found);
        }
        let (name, saltenv) = (names.text()?, self.template.saltenv);
        let cure = match name.strip_prefix("salt://") {
            Some(path) => format!("write it as '{path}'"),
            None if name.starts_with('/') => {
                "this machine has no such file; for a salt:// one, drop the first /".into()
            }
            None => format!("there is no such template in the environment '{saltenv}'"),
        };
        Err(Error::config(format!("Jinja error: {}: TemplateNotFound", &*name)).hint(cure).into())
    }

    /// With `None` for `outer`, the template has no context.
    fn module(&self, name: &str, parsed: Rc<Parsed>, outer: Option<Rc<Scope>>) -> Outcome<Object> {
        let is_shared = outer.is_none();
        if is_shared && let Some(module) = self.loaded.borrow().get(name).and_then(|loaded| loaded.module.clone()) {
            return Ok(module);
        }
        let (_level, mut out) = (Level::enter()?, Output::traced());
        let scope = self.run_template(parsed, outer.unwrap_or_else(|| self.global_scope()), &mut out);
        let scope = scope.map_err(|fault| fault.through("imported from"))?;
        let module = Object::from(Opaque::Module(Module { output: out, scope }));
        if is_shared && let Some(loaded) = self.loaded.borrow_mut().get_mut(name) {
            loaded.module = Some(module.clone());
        }
        Ok(module)
    }

    pub(super) fn import(&self, template: &Expr, with_context: bool, binding: &Binding, frame: &Frame) -> Outcome<()> {
        let (name, parsed) = self.require(&self.evaluate(template, frame)?)?;
        let module = self.module(&name, parsed, with_context.then(|| frame.scope.snapshot()))?;
        match binding {
            Binding::Module(alias) => frame.scope.bind(alias.clone(), module, false),
            Binding::Loaded(alias, filter) => {
                let value = match (module.thing(), &**filter) {
                    (Some(Opaque::Module(module)), "load_yaml") => (module.output.load_yaml(YAML_LEAD))
                        .map(|value| Object::from_value(&value, false))
                        .map_err(|fault| fault.through("imported from")),
                    _ => self.filter(filter, &module, Arguments::default()),
                };
                frame.scope.set(alias.clone(), value?);
            }
            Binding::Names(names) => {
                for (wanted, alias) in names {
                    let value = self.own_attribute(&module, &Object::from(&**wanted))?.unwrap_or_else(|| {
                        let name = &*name;
                        self.undefined(format!("the template '{name}' does not export the requested name '{wanted}'"))
                    });
                    frame.scope.bind(alias.clone(), value, false);
                }
            }
        }
        Ok(())
    }

    pub(super) fn include(
        &self,
        template: &Expr,
        ignore_missing: bool,
        with_context: bool,
        frame: &Frame,
        out: &mut Output,
    ) -> Outcome<()> {
        let names = self.evaluate(template, frame)?;
        let found = if ignore_missing { self.find(&names)? } else { Some(self.require(&names)?) };
        let Some((name, parsed)) = found else { return Ok(()) };
        if !with_context {
            out.mark(&frame.source, template.line, false);
            out.text.push_str(&self.module(&name, parsed, None)?.text()?);
            return limits::text_fits(out.text.len());
        }
        let _level = Level::enter()?;
        self.run_template(parsed, frame.scope.clone(), out).map(drop).map_err(|fault| fault.through("included from"))
    }

    pub(super) fn extend(&self, template: &Expr, frame: &Frame, out: &Output) -> Outcome<()> {
        let (_, parent) = self.require(&self.evaluate(template, frame)?)?;
        let inheritance = &frame.inheritance;
        inheritance.blocks.borrow_mut().extend(parent.blocks.iter().cloned());
        if !Rc::ptr_eq(&frame.scope, &inheritance.top) {
            return Err(Fault::syntax(&"cannot use extend from a non top-level scope"));
        }
        match inheritance.parent.replace(Some((parent, out.text.len(), template.line))) {
            Some(_) => Err(Fault::syntax(&"extended multiple times")),
            None => Ok(()),
        }
    }

    fn block_ref(&self, name: &Name, scope: &Rc<Scope>, frame: &Frame) -> BlockRef {
        self.capture(scope);
        BlockRef { name: name.clone(), generation: 0, scope: scope.clone(), inheritance: frame.inheritance.clone() }
    }

    pub(super) fn place_block(&self, block: &Block, frame: &Frame, out: &mut Output) -> Outcome<()> {
        if frame.inheritance.parent.borrow().is_some() {
            return Ok(());
        }
        let scope = if block.scoped { &frame.scope } else { &frame.inheritance.top };
        self.run_block(&self.block_ref(&block.name, scope, frame), out)
    }

    fn run_block(&self, reference: &BlockRef, out: &mut Output) -> Outcome<()> {
        let Some(block) = reference.block().filter(|block| !block.required || reference.generation > 0) else {
            return Err(Fault::syntax(&format_args!("Required block '{}' not found", reference.name)));
        };
        let (_level, scope) = (Level::enter()?, Scope::within(Some(reference.scope.clone())));
        let absent = || self.undefined(format!("there is no parent block called '{}'.", block.name));
        scope.set("super".into(), reference.attribute("super").unwrap_or_else(absent));
        let frame = Frame { source: block.source.clone(), scope, inheritance: reference.inheritance.clone() };
        self.run(&block.body, &frame, out).map(drop).map_err(|fault| fault.through("placed by"))
    }

    pub(super) fn call_block_ref(&self, reference: &BlockRef) -> Outcome<Object> {
        let mut out = Output::default();
        self.run_block(reference, &mut out)?;
        Ok(out.text.into())
    }

    /// The variable `self`.
    pub(super) fn own_blocks(&self, frame: &Frame) -> Object {
        let blocks = Dict::new(false);
        for block in frame.inheritance.blocks.borrow().iter() {
            let reference = self.block_ref(&block.name, &frame.inheritance.top, frame);
            blocks.put(Object::from(&*block.name), Opaque::Block(reference).into());
        }
        Opaque::Namespace(blocks).into()
    }
}
