//! Objects as text.

use std::fmt::Write;

use super::{Kind, Object, Opaque};
use crate::base::Value;
use crate::render::jinja::fault::Outcome;
use crate::render::jinja::limits;
use crate::render::jinja::text::Text;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Python,
    /// Within `{{ }}`, Salt double-quotes a dict's text that has line breaks or tabs, so that YAML reads it back.
    Output,
}

impl Object {
    /// Python's `str(self)`.
    pub fn text(&self) -> Outcome<Text> {
        if let Self::Str(text) = self {
            return Ok(text.clone());
        }
        let mut out = String::new();
        self.write(&mut out, Style::Python)?;
        Ok(out.into())
    }

    pub fn repr(&self) -> Outcome<String> {
        let mut out = String::new();
        self.write_repr(&mut out, Style::Python, 0)?;
        Ok(out)
    }

    pub fn write(&self, out: &mut String, style: Style) -> Outcome<()> {
        match (self.usable()?, self.thing()) {
            (Self::Blank(_), _) => {}
            (Self::Str(text), _) => out.push_str(text),
            (_, Some(Opaque::Module(module))) => out.push_str(module.text()),
            _ => self.write_repr(out, style, 0)?,
        }
        limits::text_fits(out.len())
    }

    fn write_repr(&self, out: &mut String, style: Style, depth: usize) -> Outcome<()> {
        match self {
            Self::Undefined(_) | Self::Blank(_) => out.push_str("Undefined"),
            Self::Sequence(sequence) => {
                let depth = limits::deeper(depth)?;
                let (open, close) = match sequence.kind {
                    Kind::List | Kind::Generator | Kind::Range => ("[", "]"),
                    Kind::Tuple | Kind::Group => ("(", if sequence.len() == 1 { ",)" } else { ")" }),
                    Kind::Keys | Kind::Values | Kind::Items => {
                        out.push_str(sequence.kind.name());
                        ("([", "])")
                    }
                };
                out.push_str(open);
                for (index, item) in sequence.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { ", " });
                    item.write_repr(out, style, depth)?;
                }
                out.push_str(close);
            }
            Self::Dict(dict) => {
                let depth = limits::deeper(depth)?;
                out.push('{');
                for (index, (key, value)) in dict.pairs().into_iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { ", " });
                    key.write_repr(out, style, depth)?;
                    out.push_str(": ");
                    match value.as_str() {
                        Some(text) if style == Style::Output && text.contains(['\n', '\r', '\t']) => {
                            yaml_quote(out, text)
                        }
                        _ => value.write_repr(out, style, depth)?,
                    }
                }
                out.push('}');
            }
            Self::Opaque(thing) => match &**thing {
                Opaque::Namespace(attributes) => {
                    out.push_str("<Namespace ");
                    Self::Dict(attributes.clone()).write_repr(out, Style::Python, depth)?;
                    out.push('>');
                }
                Opaque::Macro(closure) => _ = write!(out, "<Macro '{}'>", closure.name()),
                Opaque::Method(owner, name) => {
                    _ = write!(out, "<built-in method {} of {} object>", &**name, owner.type_name());
                }
                _ => _ = write!(out, "<{}>", self.type_name()),
            },
            scalar => out.push_str(&scalar.to_value().as_ref().map(Value::repr).unwrap_or_default()),
        }
        limits::text_fits(out.len())
    }
}

fn yaml_quote(out: &mut String, text: &str) {
    const SHORT: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    out.push('"');
    for c in text.chars() {
        let _ = match (SHORT.chars().position(|short| short == c), u32::from(c)) {
            (Some(index), _) => write!(out, "\\{}", &"0abtnvfre\"\\NLP"[index..=index]),
            (_, code @ (..0x20 | 0x7f..0xa0)) => write!(out, "\\x{code:02X}"),
            (_, code @ (0xfeff | 0xfffe | 0xffff)) => write!(out, "\\u{code:04X}"),
            (_, code @ 0x10000..) => write!(out, "\\U{code:08X}"),
            _ => out.write_char(c),
        };
    }
    out.push('"');
}
