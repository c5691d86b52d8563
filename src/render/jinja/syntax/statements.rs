//! Parses tags: Jinja's, and those that Salt adds.

use std::mem;
use std::rc::Rc;

use super::literals::Token;
use super::tokens::Parser;
use super::tree::{Action, Applied, Binding, Block, Body, Expr, For, Form, Macro, Name, Statement, Target};
use crate::render::jinja::fault::{Fault, Outcome};

impl Parser {
    /// Statements up to a tag that starts with one of `ends`, and that word. With no `ends`, the rest of the template.
    pub fn body(&mut self, ends: &[&'static str]) -> Outcome<(Body, &'static str)> {
        self.descend()?;
        let opened = self.line();
        if !ends.is_empty() {
            self.eat(":");
            self.expect_token(&Token::TagEnd)?;
        }
        let mut body = Vec::new();
        let end = loop {
            let line = self.line();
            let action = match self.take() {
                Token::Data(text) => Action::Data(text),
                Token::PrintStart => {
                    let value = self.expressions(true)?;
                    self.expect_token(&Token::PrintEnd)?;
                    Action::Print(value)
                }
                Token::TagStart => {
                    if let Some(end) = self.eat_any(ends) {
                        break end;
                    }
                    let action = self.tag(ends)?;
                    self.expect_token(&Token::TagEnd)?;
                    action
                }
                _ if ends.is_empty() => break "",
                _ => {
                    let problem = format!("Unexpected end of template.{}", looking_for(ends));
                    return Err(Fault::syntax(&problem).at(&self.source, opened));
                }
            };
            body.push(Statement { line, action });
        };
        self.ascend();
        Ok((body, end))
    }

    fn until(&mut self, end: &'static str) -> Outcome<Body> {
        Ok(self.body(&[end])?.0)
    }

    /// A body that `break` cannot leave.
    fn closed_body(&mut self, end: &'static str) -> Outcome<Body> {
        let in_loop = mem::take(&mut self.in_loop);
        let body = self.until(end);
        self.in_loop = in_loop;
        body
    }

    fn tag(&mut self, ends: &[&str]) -> Outcome<Action> {
        let word = self.name().map_err(|_| self.fault(&"tag name expected"))?;
        match &*word {
            "if" => self.conditional(),
            "for" => self.for_loop(),
            "set" => self.assignment(),
            "do" => self.expressions(true).map(Action::Do),
            "print" => self.expression().map(Action::Print),
            "with" => self.with(),
            "macro" => self.name().and_then(|name| self.definition(name)).map(Action::Macro),
            "call" => self.call_block(),
            "filter" => self.filter().and_then(|first| self.capture(None, vec![first], "endfilter")),
            "block" => self.block(),
            "extends" => self.expression().map(Action::Extends),
            "include" => self.include(),
            "import" | "import_yaml" | "import_json" | "import_text" => self.import(&word),
            "from" => self.import_names(),
            "load_yaml" | "load_json" | "load_text" => self.load(word),
            "profile" => self.profile(),
            "autoescape" => self.autoescape(),
            "break" if self.in_loop => Ok(Action::Break),
            "continue" if self.in_loop => Ok(Action::Continue),
            "break" | "continue" => Err(self.fault(&format_args!("'{word}' outside loop"))),
            _ => Err(self.fault(&format_args!("Encountered unknown tag '{word}'.{}", looking_for(ends)))),
        }
    }

    fn conditional(&mut self) -> Outcome<Action> {
        let mut branches = Vec::new();
        loop {
            let condition = self.expressions(false)?;
            let (body, end) = self.body(&["elif", "else", "endif"])?;
            branches.push((condition, body));
            match end {
                "elif" => {}
                "else" => return Ok(Action::If(branches, self.until("endif")?)),
                _ => return Ok(Action::If(branches, Vec::new())),
            }
        }
    }

    fn for_loop(&mut self) -> Outcome<Action> {
        let target = self.targets()?;
        self.expect("in")?;
        let items = self.expressions(false)?;
        let condition = self.eat("if").then(|| self.expression()).transpose()?;
        let recursive = self.eat("recursive");
        let in_loop = mem::replace(&mut self.in_loop, true);
        let (body, end) = self.body(&["endfor", "else"])?;
        self.in_loop = in_loop;
        let otherwise = if end == "else" { self.until("endfor")? } else { Vec::new() };
        Ok(Action::For(Rc::new(For { target, items, condition, recursive, body, otherwise })))
    }

    fn targets(&mut self) -> Outcome<Target> {
        let first = self.target()?;
        if !self.sees(",") {
            return Ok(first);
        }
        let mut targets = vec![first];
        while self.eat(",") && !["in", "=", ")"].iter().any(|end| self.sees(end)) {
            targets.push(self.target()?);
        }
        Ok(Target::Several(targets))
    }

    fn target(&mut self) -> Outcome<Target> {
        if self.eat("(") {
            self.descend()?;
            let inner = self.targets()?;
            self.ascend();
            return self.expect(")").map(|()| inner);
        }
        let name = self.name()?;
        if matches!(&*name, "true" | "false" | "none" | "True" | "False" | "None") {
            return Err(self.fault(&"can't assign to 'const'"));
        }
        Ok(if self.eat(".") { Target::Attribute(name, self.name()?) } else { Target::Name(name) })
    }

    fn assignment(&mut self) -> Outcome<Action> {
        let target = self.targets()?;
        if self.eat("=") {
            return Ok(Action::Set(target, self.expressions(true)?));
        }
        self.capture(Some(target), Vec::new(), "endset")
    }

    fn capture(&mut self, target: Option<Target>, mut filters: Vec<Applied>, end: &'static str) -> Outcome<Action> {
        while self.eat("|") {
            filters.push(self.filter()?);
        }
        Ok(Action::Capture(target, filters, self.until(end)?))
    }

    fn load(&mut self, filter: Name) -> Outcome<Action> {
        self.expect("as")?;
        let target = self.targets()?;
        self.capture(Some(target), vec![Applied { name: filter, arguments: Vec::new() }], "endload")
    }

    fn profile(&mut self) -> Outcome<Action> {
        self.expect("as")?;
        self.expression()?;
        self.until("endprofile").map(Action::Group)
    }

    fn autoescape(&mut self) -> Outcome<Action> {
        if self.eat_any(&["false", "False"]).is_none() {
            return Err(Fault::unsupported(&"autoescape").hint("use the escape filter").at(&self.source, self.line()));
        }
        Ok(Action::With(Vec::new(), self.until("endautoescape")?))
    }

    fn with(&mut self) -> Outcome<Action> {
        let mut bindings = Vec::new();
        while *self.peek() != Token::TagEnd {
            if !bindings.is_empty() {
                self.expect(",")?;
            }
            let target = self.targets()?;
            self.expect("=")?;
            bindings.push((target, self.expression()?));
        }
        Ok(Action::With(bindings, self.until("endwith")?))
    }

    fn parameters(&mut self) -> Outcome<Vec<(Name, Option<Expr>)>> {
        self.expect("(")?;
        let mut parameters: Vec<(Name, Option<Expr>)> = Vec::new();
        while self.has_item(parameters.is_empty(), ")")? {
            let name = self.name()?;
            let default = self.eat("=").then(|| self.expression()).transpose()?;
            if default.is_none() && parameters.last().is_some_and(|(_, default)| default.is_some()) {
                return Err(self.fault(&"non-default argument follows default argument"));
            }
            parameters.push((name, default));
        }
        Ok(parameters)
    }

    fn macro_body(
        &mut self,
        name: Name,
        parameters: Vec<(Name, Option<Expr>)>,
        end: &'static str,
    ) -> Outcome<Rc<Macro>> {
        let outer = mem::take(&mut self.specials);
        let body = self.closed_body(end)?;
        let mut uses = self.specials;
        self.specials.varargs |= outer.varargs;
        self.specials.kwargs |= outer.kwargs;
        self.specials.caller |= outer.caller;
        for (name, _) in &parameters {
            uses.varargs &= &**name != "varargs";
            uses.kwargs &= &**name != "kwargs";
            uses.caller &= &**name != "caller";
        }
        Ok(Rc::new(Macro { name, parameters, body, uses }))
    }

    fn definition(&mut self, name: Name) -> Outcome<Rc<Macro>> {
        let parameters = self.parameters()?;
        self.macro_body(name, parameters, "endmacro")
    }

    fn call_block(&mut self) -> Outcome<Action> {
        let parameters = if self.sees("(") { self.parameters()? } else { Vec::new() };
        let Form::Call(callee, arguments) = self.expression()?.form else { return Err(self.fault(&"expected call")) };
        Ok(Action::CallBlock(self.macro_body("caller".into(), parameters, "endcall")?, callee, arguments))
    }

    fn block(&mut self) -> Outcome<Action> {
        let (name, scoped, required) = (self.name()?, self.eat("scoped"), self.eat("required"));
        let body = self.closed_body("endblock")?;
        if self.blocks.iter().any(|block| block.name == name) {
            return Err(self.fault(&format_args!("block '{name}' defined twice")));
        }
        self.eat(&name);
        let block = Rc::new(Block { name, scoped, required, body, source: self.source.clone() });
        self.blocks.push(block.clone());
        Ok(Action::Block(block))
    }

    fn context(&mut self) -> Option<bool> {
        if self.eat_pair("with", "context") { Some(true) } else { self.eat_pair("without", "context").then_some(false) }
    }

    fn include(&mut self) -> Outcome<Action> {
        let (template, ignore_missing) = (self.expression()?, self.eat_pair("ignore", "missing"));
        Ok(Action::Include { template, ignore_missing, with_context: self.context().unwrap_or(true) })
    }

    fn import(&mut self, tag: &str) -> Outcome<Action> {
        let template = self.expression()?;
        self.expect("as")?;
        let binding = match tag.strip_prefix("import_") {
            Some(format) => Binding::Loaded(self.name()?, format!("load_{format}").into()),
            None => Binding::Module(self.name()?),
        };
        Ok(Action::Import { template, with_context: self.context().unwrap_or(false), binding })
    }

    fn import_names(&mut self) -> Outcome<Action> {
        let template = self.expression()?;
        self.expect("import")?;
        let mut names = Vec::new();
        let with_context = loop {
            if let Some(with_context) = self.context() {
                break with_context;
            }
            let name = self.name()?;
            if name.starts_with('_') {
                return Err(self.fault(&"names starting with an underline can not be imported"));
            }
            names.push((name.clone(), if self.eat("as") { self.name()? } else { name }));
            if !self.eat(",") {
                break self.context().unwrap_or(false);
            }
        };
        Ok(Action::Import { template, with_context, binding: Binding::Names(names) })
    }
}

fn looking_for(ends: &[&str]) -> String {
    if ends.is_empty() {
        return String::new();
    }
    format!(" Jinja was looking for the following tags: '{}'.", ends.join("' or '"))
}
