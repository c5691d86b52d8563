//! Parses expressions, from the loosest binding to the tightest.

use super::literals::Token;
use super::tokens::Parser;
use super::tree::{Applied, Arguments, Constant, Expr, Form, Passing};
use crate::render::jinja::fault::Outcome;

/// Of operators, filters and look-ups that apply to each other's results.
const MAX_HEIGHT: usize = 1000;
const ARITHMETIC: [&[&str]; 4] = [&["+", "-"], &["~"], &["*", "/", "//", "%"], &["**"]];

impl Parser {
    fn node(&mut self, line: usize, form: Form) -> Outcome<Expr> {
        self.height += 1;
        if self.height > MAX_HEIGHT {
            return Err(self.fault(&format_args!("an expression has more than the limit of {MAX_HEIGHT} operations")));
        }
        Ok(Expr { line, form })
    }

    pub fn expression(&mut self) -> Outcome<Expr> {
        self.one(true)
    }

    /// Without `choices`, an `if` ends the expression.
    fn one(&mut self, choices: bool) -> Outcome<Expr> {
        self.descend()?;
        let beside = std::mem::take(&mut self.height);
        let mut value = self.either()?;
        while choices && self.eat("if") {
            let condition = self.either()?;
            let otherwise = if self.eat("else") { Some(Box::new(self.expression()?)) } else { None };
            value = self.node(value.line, Form::Choice(Box::new([condition, value]), otherwise))?;
        }
        self.height = self.height.max(beside);
        self.ascend();
        Ok(value)
    }

    /// One expression, or several with commas as a tuple.
    pub fn expressions(&mut self, choices: bool) -> Outcome<Expr> {
        if self.ends_tuple() {
            return Err(self.fault(&format_args!("Expected an expression, got '{}'", self.peek().describe())));
        }
        let first = self.one(choices)?;
        if !self.sees(",") {
            return Ok(first);
        }
        let (line, mut items) = (first.line, vec![first]);
        while self.eat(",") && !self.ends_tuple() {
            items.push(self.one(choices)?);
        }
        Ok(Expr { line, form: Form::Tuple(items) })
    }

    fn ends_tuple(&self) -> bool {
        matches!(self.peek(), Token::PrintEnd | Token::TagEnd | Token::Sign(")"))
    }

    fn either(&mut self) -> Outcome<Expr> {
        let mut left = self.both()?;
        while self.eat("or") {
            let right = self.both()?;
            left = self.node(left.line, Form::Or(Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn both(&mut self) -> Outcome<Expr> {
        let mut left = self.negation()?;
        while self.eat("and") {
            let right = self.negation()?;
            left = self.node(left.line, Form::And(Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn negation(&mut self) -> Outcome<Expr> {
        let count = std::iter::from_fn(|| self.eat("not").then_some(())).count();
        let first = self.comparison()?;
        (0..count).try_fold(first, |value, _| self.node(value.line, Form::Not(Box::new(value))))
    }

    fn comparison(&mut self) -> Outcome<Expr> {
        let first = self.arithmetic(0)?;
        let mut rest = Vec::new();
        while let Some(sign) = (self.eat_any(&["==", "!=", "<", "<=", ">", ">=", "in"]))
            .or_else(|| self.eat_pair("not", "in").then_some("not in"))
        {
            rest.push((sign, self.arithmetic(0)?));
        }
        if rest.is_empty() { Ok(first) } else { self.node(first.line, Form::Compare(Box::new(first), rest)) }
    }

    fn arithmetic(&mut self, level: usize) -> Outcome<Expr> {
        let Some(signs) = ARITHMETIC.get(level) else { return self.filtered() };
        let mut left = self.arithmetic(level + 1)?;
        while let Some(sign) = self.eat_any(signs) {
            let right = self.arithmetic(level + 1)?;
            match (sign, &mut left.form) {
                ("~", Form::Concat(parts)) => parts.push(right),
                ("~", _) => left = self.node(left.line, Form::Concat(vec![left, right]))?,
                _ => left = self.node(left.line, Form::Binary(sign, Box::new([left, right])))?,
            }
        }
        Ok(left)
    }

    fn filtered(&mut self) -> Outcome<Expr> {
        let signs: Vec<_> = std::iter::from_fn(|| self.eat_any(&["-", "+"])).collect();
        let mut value = self.postfixed()?;
        for sign in signs.into_iter().rev() {
            value = self.node(value.line, Form::Unary(sign, Box::new(value)))?;
        }
        loop {
            let line = self.line();
            let form = if self.eat("|") {
                Form::Filter(Box::new(value), self.filter()?)
            } else if self.eat("is") {
                let negated = self.eat("not");
                let test = Form::Test(Box::new(value), self.test()?);
                if negated { Form::Not(Box::new(self.node(line, test)?)) } else { test }
            } else if self.sees("(") {
                Form::Call(Box::new(value), self.arguments()?)
            } else {
                return Ok(value);
            };
            value = self.node(line, form)?;
        }
    }

    pub fn filter(&mut self) -> Outcome<Applied> {
        let mut name = self.name()?;
        while self.eat(".") {
            name = format!("{name}.{}", self.name()?).into();
        }
        self.applied.push((name.clone(), self.line()));
        Ok(Applied { name, arguments: if self.sees("(") { self.arguments()? } else { Vec::new() } })
    }

    /// One argument needs no parentheses: `x is sameas true`.
    fn test(&mut self) -> Outcome<Applied> {
        let has_parentheses = self.peek_second().is("(");
        let mut test = self.filter()?;
        let has_argument = match self.peek() {
            Token::Name(word) => !matches!(&**word, "else" | "or" | "and" | "if"),
            token => matches!(token, Token::Text(_) | Token::Int(_) | Token::Float(_) | Token::Sign("[" | "{")),
        };
        if has_argument && !has_parentheses {
            if self.sees("is") {
                return Err(self.fault(&"You cannot chain multiple tests with is"));
            }
            test.arguments.push((Passing::Position, self.postfixed()?));
        }
        Ok(test)
    }

    fn postfixed(&mut self) -> Outcome<Expr> {
        let mut value = self.primary()?;
        loop {
            let line = self.line();
            let form = if self.eat(".") {
                match self.take() {
                    Token::Name(name) => Form::Attribute(Box::new(value), (*name).into()),
                    Token::Int(index) => {
                        Form::Item(Box::new([value, Expr { line, form: Form::Constant(Constant::Int(index)) }]))
                    }
                    _ => return Err(self.fault(&"expected name or number")),
                }
            } else if self.eat("[") {
                self.subscript(value)?
            } else if self.sees("(") {
                Form::Call(Box::new(value), self.arguments()?)
            } else {
                return Ok(value);
            };
            value = self.node(line, form)?;
        }
    }

    fn subscript(&mut self, value: Expr) -> Outcome<Form> {
        let start = if self.sees(":") { None } else { Some(self.expressions(true)?) };
        let form = match start {
            Some(key) if !self.sees(":") => Form::Item(Box::new([value, key])),
            start => {
                let mut bound = || -> Outcome<_> {
                    let is_given = self.eat(":") && !self.sees(":") && !self.sees("]");
                    is_given.then(|| self.expression()).transpose()
                };
                Form::Slice(Box::new(value), Box::new([start, bound()?, bound()?]))
            }
        };
        self.expect("]")?;
        Ok(form)
    }

    /// Whether another item comes before `closer`, which is taken if not.
    pub fn has_item(&mut self, is_first: bool, closer: &str) -> Outcome<bool> {
        if !is_first && !self.sees(closer) {
            self.expect(",")?;
        }
        Ok(!self.eat(closer))
    }

    fn arguments(&mut self) -> Outcome<Arguments> {
        self.expect("(")?;
        let mut arguments: Arguments = Vec::new();
        while self.has_item(arguments.is_empty(), ")")? {
            let passing = if self.eat("*") {
                Passing::Positions
            } else if self.eat("**") {
                Passing::Keywords
            } else if self.peek_second().is("=") {
                let name = self.name()?;
                self.take();
                Passing::Keyword(name)
            } else if arguments.last().is_none_or(|(passing, _)| matches!(passing, Passing::Position)) {
                Passing::Position
            } else {
                return Err(self.fault(&"invalid syntax for function call expression"));
            };
            arguments.push((passing, self.expression()?));
        }
        Ok(arguments)
    }

    fn primary(&mut self) -> Outcome<Expr> {
        let line = self.line();
        let form = match self.take() {
            Token::Name(name) => match &*name {
                "true" | "True" => Form::Constant(Constant::Bool(true)),
                "false" | "False" => Form::Constant(Constant::Bool(false)),
                "none" | "None" => Form::Constant(Constant::None),
                word => {
                    self.specials.varargs |= word == "varargs";
                    self.specials.kwargs |= word == "kwargs";
                    self.specials.caller |= word == "caller";
                    Form::Name(name)
                }
            },
            Token::Text(mut text) => {
                while let Token::Text(more) = self.peek() {
                    text.push_str(more);
                    self.take();
                }
                Form::Constant(Constant::Str(text.into()))
            }
            Token::Int(number) => Form::Constant(Constant::Int(number)),
            Token::Float(number) => Form::Constant(Constant::Float(number)),
            Token::Sign("(") if self.eat(")") => Form::Tuple(Vec::new()),
            Token::Sign("(") => {
                let inner = self.expressions(true)?;
                self.expect(")")?;
                return Ok(inner);
            }
            Token::Sign("[") => {
                let mut items = Vec::new();
                while self.has_item(items.is_empty(), "]")? {
                    items.push(self.expression()?);
                }
                Form::List(items)
            }
            Token::Sign("{") => {
                let mut pairs = Vec::new();
                while self.has_item(pairs.is_empty(), "}")? {
                    let key = self.expression()?;
                    self.expect(":").map_err(|fault| match key.form {
                        Form::Dict(_) | Form::Name(_) => fault.hint("inside a tag, write a variable without {{ }}"),
                        _ => fault,
                    })?;
                    pairs.push((key, self.expression()?));
                }
                Form::Dict(pairs)
            }
            other => return Err(self.fault(&format_args!("unexpected '{}'", other.describe()))),
        };
        Ok(Expr { line, form })
    }
}
