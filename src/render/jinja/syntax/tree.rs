//! A parsed template.

use std::rc::Rc;

use crate::render::jinja::fault::Source;
use crate::render::jinja::text::Text;

pub type Name = Rc<str>;
pub type Body = Vec<Statement>;

pub struct Parsed {
    pub source: Rc<Source>,
    pub body: Body,
    pub blocks: Vec<Rc<Block>>,
    /// Each filter and test that it names, with its line.
    pub applied: Vec<(Name, usize)>,
}

pub struct Statement {
    pub line: usize,
    pub action: Action,
}

pub enum Action {
    Data(String),
    Print(Expr),
    Do(Expr),
    If(Vec<(Expr, Body)>, Body),
    For(Rc<For>),
    Set(Target, Expr),
    /// The body's text goes through the filters, and then to the target or else the output.
    Capture(Option<Target>, Vec<Applied>, Body),
    With(Vec<(Target, Expr)>, Body),
    /// A body without a scope of its own.
    Group(Body),
    Macro(Rc<Macro>),
    CallBlock(Rc<Macro>, Box<Expr>, Arguments),
    Block(Rc<Block>),
    Extends(Expr),
    Include {
        template: Expr,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        template: Expr,
        with_context: bool,
        binding: Binding,
    },
    Break,
    Continue,
}

pub enum Binding {
    Module(Name),
    /// The module's text, through a filter such as `load_yaml`.
    Loaded(Name, Name),
    /// Each name with its alias.
    Names(Vec<(Name, Name)>),
}

pub struct For {
    pub target: Target,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub recursive: bool,
    pub body: Body,
    pub otherwise: Body,
}

pub struct Macro {
    pub name: Name,
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub body: Body,
    pub uses: Specials,
}

/// Which of the names `varargs`, `kwargs` and `caller` a body reads.
#[derive(Clone, Copy, Default)]
pub struct Specials {
    pub varargs: bool,
    pub kwargs: bool,
    pub caller: bool,
}

pub struct Block {
    pub name: Name,
    pub scoped: bool,
    pub required: bool,
    pub body: Body,
    pub source: Rc<Source>,
}

pub enum Target {
    Name(Name),
    /// `namespace.attribute`
    Attribute(Name, Name),
    Several(Vec<Target>),
}

pub struct Expr {
    pub line: usize,
    pub form: Form,
}

pub enum Form {
    Constant(Constant),
    Name(Name),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Attribute(Box<Expr>, Text),
    Item(Box<[Expr; 2]>),
    Slice(Box<Expr>, Box<[Option<Expr>; 3]>),
    Call(Box<Expr>, Arguments),
    Filter(Box<Expr>, Applied),
    Test(Box<Expr>, Applied),
    Not(Box<Expr>),
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Concat(Vec<Expr>),
    Compare(Box<Expr>, Vec<(&'static str, Expr)>),
    /// The condition and its value, then the alternative.
    Choice(Box<[Expr; 2]>, Option<Box<Expr>>),
}

/// A filter or a test.
pub struct Applied {
    pub name: Name,
    pub arguments: Arguments,
}

pub type Arguments = Vec<(Passing, Expr)>;

pub enum Passing {
    Position,
    Keyword(Name),
    /// `*list`
    Positions,
    /// `**dict`
    Keywords,
}

pub enum Constant {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
}
