//! Evaluates expressions.

use crate::render::jinja::fault::Outcome;
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::library::Arguments;
use crate::render::jinja::limits;
use crate::render::jinja::object::frames::Frame;
use crate::render::jinja::object::{self, Dict, Object, Opaque, Style};
use crate::render::jinja::syntax::tree::{Applied, Constant, Expr, Form, Name};

impl Interpreter<'_> {
    pub(super) fn evaluate(&self, expr: &Expr, frame: &Frame) -> Outcome<Object> {
        if self.enters_machine_file(frame) {
            return self.in_machine_file(|| self.evaluate(expr, frame));
        }
        self.form(&expr.form, frame).map_err(|fault| fault.at(&frame.source, expr.line))
    }

    pub(super) fn holds(&self, condition: &Expr, frame: &Frame) -> Outcome<bool> {
        self.evaluate(condition, frame)?.truth().map_err(|fault| fault.at(&frame.source, condition.line))
    }

    /// For what is only asked about one key, so that the other grains are not gathered.
    pub(super) fn unfilled(&self, expr: &Expr, frame: &Frame) -> Outcome<Object> {
        if let Form::Name(name) = &expr.form { self.variable(name, frame) } else { self.evaluate(expr, frame) }
    }

    /// Each arm with work of its own is a function, which keeps this frame small for deep recursion.
    fn form(&self, form: &Form, frame: &Frame) -> Outcome<Object> {
        limits::room()?;
        match form {
            Form::Constant(constant) => Ok(match constant {
                Constant::None => Object::None,
                Constant::Bool(flag) => Object::Bool(*flag),
                Constant::Int(number) => Object::Int(*number),
                Constant::Float(number) => Object::Float(*number),
                Constant::Str(text) => Object::Str(text.clone()),
            }),
            Form::Name(name) => self.variable(name, frame).and_then(|value| self.fill(&value, None).map(|()| value)),
            Form::List(items) => self.each(items, frame).map(Object::list),
            Form::Tuple(items) => self.each(items, frame).map(Object::tuple),
            Form::Dict(pairs) => self.dict(pairs, frame),
            Form::Attribute(owner, name) => {
                self.unfilled(owner, frame).and_then(|owner| self.attribute(&owner, &Object::Str(name.clone())))
            }
            Form::Item(pair) => self.subscript(pair, frame),
            Form::Slice(whole, bounds) => self.slice(whole, bounds, frame),
            Form::Call(callee, arguments) => self.call_expression(callee, arguments, frame),
            Form::Filter(value, first) if &*first.name == "first" && first.arguments.is_empty() => {
                self.first(value, frame)
            }
            Form::Filter(value, filter) => self.apply(value, filter, false, frame),
            Form::Test(value, test) => self.apply(value, test, true, frame),
            Form::Not(value) => self.holds(value, frame).map(|holds| (!holds).into()),
            Form::Unary(sign, value) => self.evaluate(value, frame).and_then(|value| object::unary(sign, &value)),
            Form::Binary(sign, pair) => self.binary(sign, pair, frame),
            Form::And(pair) => self.first_that_is(false, pair, frame),
            Form::Or(pair) => self.first_that_is(true, pair, frame),
            Form::Concat(parts) => self.concat(parts, frame),
            Form::Compare(first, rest) => self.compare(first, rest, frame),
            Form::Choice(pair, otherwise) => self.choose(pair, otherwise.as_deref(), frame),
        }
    }

    fn each(&self, items: &[Expr], frame: &Frame) -> Outcome<Vec<Object>> {
        items.iter().map(|item| self.evaluate(item, frame)).collect()
    }

    fn dict(&self, pairs: &[(Expr, Expr)], frame: &Frame) -> Outcome<Object> {
        let dict = Dict::new(false);
        for (key, value) in pairs {
            dict.insert(self.evaluate(key, frame)?, self.evaluate(value, frame)?)?;
        }
        Ok(Object::Dict(dict))
    }

    fn subscript(&self, [owner, key]: &[Expr; 2], frame: &Frame) -> Outcome<Object> {
        self.item(&self.unfilled(owner, frame)?, &self.evaluate(key, frame)?)
    }

    fn slice(&self, whole: &Expr, [start, stop, step]: &[Option<Expr>; 3], frame: &Frame) -> Outcome<Object> {
        let bound = |bound: &Option<Expr>| bound.as_ref().map_or(Ok(Object::None), |bound| self.evaluate(bound, frame));
        self.evaluate(whole, frame)?.slice(&[bound(start)?, bound(stop)?, bound(step)?])
    }

    fn apply(&self, value: &Expr, applied: &Applied, is_test: bool, frame: &Frame) -> Outcome<Object> {
        let (value, arguments) = (self.evaluate(value, frame)?, self.arguments(&applied.arguments, frame)?);
        if is_test {
            self.test(&applied.name, &value, arguments).map(Object::Bool)
        } else {
            self.filter(&applied.name, &value, arguments)
        }
    }

    /// In Jinja, `select` and `map` stop at the item that `first` takes, so later items cannot make them fail.
    fn first(&self, mut source: &Expr, frame: &Frame) -> Outcome<Object> {
        let mut stages = Vec::new();
        while let Form::Filter(inner, Applied { name, arguments }) = &source.form
            && matches!(&**name, "select" | "reject" | "selectattr" | "rejectattr" | "map")
        {
            stages.push((name, self.arguments(arguments, frame)?));
            source = inner;
        }
        let mut found = self.evaluate(source, frame)?;
        if !stages.is_empty() {
            let items = if found.truth()? { found.items()? } else { Vec::new() };
            found = Object::list(Vec::new());
            for item in items {
                let stage =
                    |value, (name, arguments): &(&Name, Arguments)| self.filter(name, &value, arguments.clone());
                found = stages.iter().try_rfold(Object::list(vec![item]), stage)?;
                if found.length()? > 0 {
                    break;
                }
            }
        }
        self.filter("first", &found, Arguments::default())
    }

    fn binary(&self, sign: &str, [left, right]: &[Expr; 2], frame: &Frame) -> Outcome<Object> {
        object::binary(sign, &self.evaluate(left, frame)?, &self.evaluate(right, frame)?)
    }

    fn first_that_is(&self, wanted: bool, [left, right]: &[Expr; 2], frame: &Frame) -> Outcome<Object> {
        let left = self.evaluate(left, frame)?;
        if left.truth()? == wanted { Ok(left) } else { self.evaluate(right, frame) }
    }

    fn concat(&self, parts: &[Expr], frame: &Frame) -> Outcome<Object> {
        let mut text = String::new();
        for part in self.each(parts, frame)? {
            part.write(&mut text, Style::Python)?;
        }
        Ok(text.into())
    }

    fn compare(&self, first: &Expr, rest: &[(&str, Expr)], frame: &Frame) -> Outcome<Object> {
        let mut left = self.evaluate(first, frame)?;
        for (sign, right) in rest {
            let (right, is_lookup) = (self.unfilled(right, frame)?, sign.ends_with("in"));
            self.fill(&right, left.as_str().filter(|_| is_lookup))?;
            let holds = match right.thing() {
                Some(Opaque::Salt(_)) if is_lookup => self.world.has_function(&left.text()?) == (*sign == "in"),
                _ => left.compare(sign, &right)?,
            };
            if !holds {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn choose(&self, [condition, value]: &[Expr; 2], otherwise: Option<&Expr>, frame: &Frame) -> Outcome<Object> {
        match if self.holds(condition, frame)? { Some(value) } else { otherwise } {
            Some(chosen) => self.evaluate(chosen, frame),
            None => Ok(Object::Blank("the inline if-expression evaluated to false and has no else section".into())),
        }
    }
}
