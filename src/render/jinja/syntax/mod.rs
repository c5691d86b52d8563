//! From a template's text to its tree.

mod expressions;
mod lexer;
mod literals;
mod options;
mod statements;
mod tokens;
pub mod tree;

use std::rc::Rc;

pub use options::Options;

use super::fault::{Outcome, Source};

pub fn parse(source: Rc<Source>, options: &Options) -> Outcome<tree::Parsed> {
    let tokens = lexer::tokens(&source, options)?;
    let mut parser = tokens::Parser::new(tokens, source.clone());
    let (body, _) = parser.body(&[])?;
    Ok(tree::Parsed { source, body, blocks: parser.blocks, applied: parser.applied })
}
