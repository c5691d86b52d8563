//! `str.format`.

use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::library::Arguments;
use crate::render::jinja::limits;
use crate::render::jinja::object::Object;
use crate::render::jinja::object::format::{converted, formatted, take};

impl Interpreter<'_> {
    pub(super) fn format(&self, template: &str, arguments: &Arguments) -> Outcome<String> {
        self.format_from(template, arguments, &mut 0)
    }

    fn format_from(&self, mut rest: &str, arguments: &Arguments, next: &mut usize) -> Outcome<String> {
        limits::room()?;
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let mut depth = 1;
            let end = after.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0
            });
            let Some(end) = end.filter(|_| brace == "{") else {
                fail!("Single '{brace}' encountered in format string")
            };
            let (field, spec) = after[..end].split_once(':').unwrap_or((&after[..end], ""));
            let value = match field.split_once('!') {
                None => self.field(field, arguments, next)?,
                Some((field, conversion @ ("s" | "r" | "a"))) => {
                    converted(&self.field(field, arguments, next)?, char::from(conversion.as_bytes()[0]))?.into()
                }
                Some((_, conversion)) => fail!("Unknown conversion specifier {conversion}"),
            };
            out.push_str(&formatted(&value, &self.format_from(spec, arguments, next)?)?);
            limits::text_fits(out.len())?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    /// A field such as `0.name[key]`.
    fn field(&self, field: &str, arguments: &Arguments, next: &mut usize) -> Outcome<Object> {
        let (name, mut rest) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
        let index = if name.is_empty() { Some(std::mem::replace(next, *next + 1)) } else { name.parse().ok() };
        let mut value = match index.map_or_else(|| arguments.keyword(name), |index| arguments.positional.get(index)) {
            Some(value) => value.clone(),
            None if index.is_some() => fail!("tuple index out of range"),
            None => fail!("'{name}'"),
        };
        while let Some(mark) = take(&mut rest, ".[") {
            let step;
            if mark == '.' {
                (step, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                value = self.attribute(&value, &step.into())?;
            } else {
                (step, rest) = rest.split_once(']').unwrap_or((rest, ""));
                value = self.item(&value, &step.parse::<usize>().map_or_else(|_| step.into(), Object::from))?;
            }
        }
        Ok(value)
    }
}
