//! `{{ }}` in a template whose variables are untrusted.

use crate::base::{Value, yaml};
use crate::render::jinja::fault::{Fault, Outcome};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::object::frames::Frame;
use crate::render::jinja::object::{Object, Opaque, Style};
use crate::render::jinja::placeholders::{Placeholders, starts_value};
use crate::render::jinja::syntax::tree::{Expr, Form};

const SERIALIZERS: [&str; 7] = ["json", "tojson", "yaml", "yaml_encode", "yaml_dquote", "yaml_squote", "python"];

impl Interpreter<'_> {
    pub(super) fn placeholders(&self) -> Option<std::rc::Rc<Placeholders>> {
        self.shared.placeholders.borrow().clone().filter(|all| all.origin == self.template.origin)
    }

    /// A filter such as `quote` would work on the placeholder, and leave its value as it is.
    pub fn refuse_placeholders(&self, filter: &str, value: &Object) -> Outcome<()> {
        let has_some = self.placeholders().zip(value.as_str()).is_some_and(|(all, text)| all.is_in(text));
        let passes = || {
            matches!(filter, "indent" | "trim" | "safe") || filter.starts_with("load_") || SERIALIZERS.contains(&filter)
        };
        if has_some && !passes() {
            return Err(Fault::general(&format_args!(
                "apply `{filter}` inside the macro or block, where the value is printed"
            )));
        }
        Ok(())
    }

    /// What a block such as `load_yaml` has made, with the values in it.
    pub(super) fn without_placeholders(&self, value: Object) -> Outcome<Object> {
        let Some(all) = self.placeholders() else { return Ok(value) };
        Ok(Object::from_value(&all.fill(value.to_value()?), true))
    }

    /// Whether the expression gives a part of the document: a macro's text, or what the author marks as `safe`.
    fn is_syntax(&self, expr: &Expr, frame: &Frame) -> Outcome<bool> {
        let is_name = |expr: &Expr| matches!(expr.form, Form::Name(_));
        match &expr.form {
            Form::Filter(inner, filter) if matches!(&*filter.name, "indent" | "trim") => self.is_syntax(inner, frame),
            Form::Filter(_, filter) => Ok(&*filter.name == "safe"),
            Form::Call(callee, _)
                if is_name(callee) || matches!(&callee.form, Form::Attribute(of, _) if is_name(of)) =>
            {
                Ok(matches!(self.evaluate(callee, frame)?.thing(), Some(Opaque::Macro(_) | Opaque::Block(_))))
            }
            _ => Ok(false),
        }
    }

    /// What to print for the expression, after the text `before`.
    pub(super) fn placeholder(
        &self,
        all: &Placeholders,
        mut expr: &Expr,
        frame: &Frame,
        before: &str,
    ) -> Outcome<Object> {
        if self.is_syntax(expr, frame)? {
            return self.evaluate(expr, frame);
        }
        // The indentation is only for the parser, which will not see this text.
        while let Form::Filter(inner, filter) = &expr.form
            && &*filter.name == "indent"
        {
            expr = inner;
        }
        let (value, mut text, is_whole) = (self.evaluate(expr, frame)?, String::new(), starts_value(before));
        value.write(&mut text, Style::Output)?;
        let data = match (&value, &expr.form) {
            (Object::None | Object::Bool(_) | Object::Int(_) | Object::Float(_) | Object::Blank(_), _) => {
                return Ok(value);
            }
            _ if text.is_empty() && !is_whole => return Ok(value),
            _ if !is_whole => None,
            (_, Form::Filter(_, filter)) if SERIALIZERS.contains(&&*filter.name) => yaml::load(&text, "").ok(),
            _ => value.to_value().ok().filter(|data| matches!(data, Value::List(_) | Value::Map(_))),
        };
        Ok(all.add(text, data).into())
    }
}
