//! ActiveMQ's grammar and its checks of operands, by precedence climbing.

use towline_message::Value;

use crate::error::{Error, excerpt};
use crate::expression::{Expression, Step, Term};
use crate::field::Field;
use crate::function::{Function, Pattern, Split};
use crate::java_regex::JavaRegex;
use crate::lexer::{Lexer, TOO_LARGE, Token};
use crate::like::Like;
use crate::operators::{Arithmetic, Comparison, Strings};

/// Sixteen times what an OpenWire string can carry.
const MAX_BYTES: usize = 1 << 20;
/// Bounds the recursion of parsing, evaluating and dropping, which must fit a 2 MiB stack in a debug build.
const MAX_DEPTH: usize = 500;
/// A few bytes of regular expression can compile to a mebibyte.
const MAX_REGEXES: usize = 100;
/// ActiveMQ's switch for clients whose properties are all strings.
const CONVERT_STRINGS: &str = "convert_string_expressions:";

pub(crate) fn parse(selector: &str) -> Result<Expression, Error> {
    if selector.len() > MAX_BYTES {
        let cause = format!("the selector passes its limit of {MAX_BYTES} bytes");
        return Err(Error::new(selector, selector.floor_char_boundary(MAX_BYTES), cause));
    }
    let (strings, offset) = match selector.starts_with(CONVERT_STRINGS) {
        true => (Strings::Converted, CONVERT_STRINGS.len()),
        false => (Strings::Distinct, 0),
    };
    if selector[offset..].trim().is_empty() {
        return Ok(Term::Constant(Value::Bool(true)).into());
    }
    let mut parser = Parser { lexer: Lexer::new(selector, offset)?, strings, depth: 0, regexes: 0 };
    let whole = parser.expression(Level::Or)?;
    if parser.lexer.token() != Token::End {
        return Err(parser.lexer.unexpected("an operator or the end"));
    }
    parser.check_condition(&whole)?;
    Ok(whole.expression)
}

/// How tightly an operator binds. Unlike SQL, ActiveMQ counts NOT among the prefixes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Equality,
    Comparison,
    Sum,
    Product,
    Prefix,
}

impl Level {
    fn of_infix(token: Token) -> Option<(Self, &'static str)> {
        let Token::Symbol(symbol) = token else { return None };
        let level = match symbol {
            "OR" => Self::Or,
            "AND" => Self::And,
            "=" | "<>" | "IS" => Self::Equality,
            "<" | "<=" | ">" | ">=" | "BETWEEN" | "IN" | "LIKE" | "NOT" => Self::Comparison,
            "+" | "-" => Self::Sum,
            "*" | "/" | "%" => Self::Product,
            _ => return None,
        };
        Some((level, symbol))
    }

    fn tighter(self) -> Self {
        match self {
            Self::Or => Self::And,
            Self::And => Self::Equality,
            Self::Equality => Self::Comparison,
            Self::Comparison => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Prefix => Self::Prefix,
        }
    }
}

/// An expression, and where it starts. It is boxed to keep the parser's stack frames small.
type Operand = Box<Located>;

struct Located {
    expression: Expression,
    offset: usize,
}

fn operand(term: Term, offset: usize) -> Operand {
    Box::new(Located { expression: term.into(), offset })
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    strings: Strings,
    depth: usize,
    regexes: usize,
}

impl Parser<'_> {
    /// An expression whose operators bind at least as tightly as `loosest`. All recursion passes through here.
    fn expression(&mut self, loosest: Level) -> Result<Operand, Error> {
        if self.depth > MAX_DEPTH {
            return Err(self.lexer.error(format!("the selector nests more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let mut left = self.prefixed()?;
        // Nothing tighter may follow an operator that takes no operand, as in `a IS NULL + 1`.
        let mut tightest = Level::Product;
        while let Some((level, symbol)) = Level::of_infix(self.lexer.token())
            && (loosest..=tightest).contains(&level)
        {
            match symbol {
                "IS" => self.null_test(&mut left),
                "BETWEEN" | "IN" | "LIKE" | "NOT" => self.negatable_test(&mut left),
                _ => self.binary(&mut left, level, symbol),
            }?;
            tightest = level;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn binary(&mut self, left: &mut Located, level: Level, symbol: &str) -> Result<(), Error> {
        self.lexer.advance()?;
        let right = self.expression(level.tighter())?;
        self.join(left, level, symbol, right)
    }

    fn join(&self, left: &mut Located, level: Level, symbol: &str, right: Operand) -> Result<(), Error> {
        match level {
            Level::Or | Level::And => self.check_condition(left).and_then(|()| self.check_condition(&right))?,
            Level::Equality => self.check_equatable(left, &right)?,
            Level::Comparison => self.check_ordered(left).and_then(|()| self.check_ordered(&right))?,
            Level::Sum | Level::Product | Level::Prefix => {}
        }
        let right = right.expression;
        left.expression.push(match symbol {
            "OR" => Step::Or(right),
            "AND" => Step::And(right),
            "=" | "<>" => Step::Equal(right, self.strings),
            "<" => Step::Compare(Comparison::Less, right, self.strings),
            "<=" => Step::Compare(Comparison::AtMost, right, self.strings),
            ">" => Step::Compare(Comparison::Greater, right, self.strings),
            ">=" => Step::Compare(Comparison::AtLeast, right, self.strings),
            "+" => Step::Arithmetic(Arithmetic::Add, right),
            "-" => Step::Arithmetic(Arithmetic::Subtract, right),
            "*" => Step::Arithmetic(Arithmetic::Multiply, right),
            "/" => Step::Arithmetic(Arithmetic::Divide, right),
            "%" => Step::Arithmetic(Arithmetic::Remainder, right),
            _ => unreachable!("{symbol} is not a binary operator"),
        });
        left.expression.negate_if(symbol == "<>");
        Ok(())
    }

    fn null_test(&mut self, left: &mut Located) -> Result<(), Error> {
        self.lexer.expect("IS")?;
        let negated = self.lexer.accept("NOT")?;
        self.lexer.expect("NULL")?;
        left.expression.push(Step::IsNull);
        left.expression.negate_if(negated);
        Ok(())
    }

    fn negatable_test(&mut self, left: &mut Located) -> Result<(), Error> {
        let negated = self.lexer.accept("NOT")?;
        match self.lexer.token() {
            Token::Symbol("BETWEEN") => self.between(left, negated),
            Token::Symbol("IN") => self.member_of(left, negated),
            Token::Symbol("LIKE") => self.like(left, negated),
            _ => Err(self.lexer.unexpected("BETWEEN, IN or LIKE")),
        }
    }

    fn between(&mut self, left: &mut Located, outside: bool) -> Result<(), Error> {
        self.lexer.expect("BETWEEN")?;
        let low = self.expression(Level::Sum)?;
        self.lexer.expect("AND")?;
        let high = self.expression(Level::Sum)?;
        [&*left, &low, &high].into_iter().try_for_each(|operand| self.check_ordered(operand))?;
        let bounds = Box::new([low.expression, high.expression]);
        left.expression.push(Step::Between { bounds, outside, strings: self.strings });
        Ok(())
    }

    fn member_of(&mut self, left: &mut Located, negated: bool) -> Result<(), Error> {
        if !left.expression.is_field() {
            return Err(self.lexer.error_at(left.offset, "IN needs a property or header on its left"));
        }
        self.lexer.expect("IN")?;
        let mut members = self.list(Self::string)?;
        members.sort_unstable();
        left.expression.push(Step::In(members.into()));
        left.expression.negate_if(negated);
        Ok(())
    }

    fn like(&mut self, left: &mut Located, negated: bool) -> Result<(), Error> {
        self.lexer.expect("LIKE")?;
        let offset = self.lexer.offset();
        let pattern = self.string()?;
        let mut escape = None;
        if self.lexer.accept("ESCAPE")? {
            let offset = self.lexer.offset();
            let character = self.string()?.parse::<char>();
            escape = Some(character.map_err(|_| self.lexer.error_at(offset, "ESCAPE needs exactly one character"))?);
        }
        let like = Like::new(&pattern, escape).map_err(|cause| self.lexer.error_at(offset, cause))?;
        left.expression.push(Step::Like(Box::new(like)));
        left.expression.negate_if(negated);
        Ok(())
    }

    /// An operand with any signs or NOTs before it.
    fn prefixed(&mut self) -> Result<Operand, Error> {
        let offset = self.lexer.offset();
        let mut operand = match self.lexer.token() {
            Token::Symbol(symbol @ ("+" | "-" | "NOT")) => self.after_prefix(symbol),
            Token::Symbol("(") => self.parenthesised(),
            Token::Name => self.field_or_call(),
            _ => self.leaf(),
        }?;
        operand.offset = offset;
        Ok(operand)
    }

    fn after_prefix(&mut self, symbol: &str) -> Result<Operand, Error> {
        self.lexer.advance()?;
        if symbol == "-"
            && let Token::Integer { magnitude, .. } = self.lexer.token()
            && magnitude == i64::MIN.unsigned_abs()
        {
            return self.take(Term::Constant(Value::Long(i64::MIN)));
        }
        let mut operand = self.expression(Level::Prefix)?;
        match symbol {
            "-" => operand.expression.push(Step::Negate),
            "NOT" => self.check_condition(&operand).map(|()| operand.expression.push(Step::Not))?,
            _ => {}
        }
        Ok(operand)
    }

    fn parenthesised(&mut self) -> Result<Operand, Error> {
        self.lexer.expect("(")?;
        let inner = self.expression(Level::Or)?;
        self.lexer.expect(")")?;
        Ok(inner)
    }

    fn leaf(&mut self) -> Result<Operand, Error> {
        let value = match self.lexer.token() {
            Token::QuotedName => return self.take(Term::Field(Field::named(&self.lexer.unquoted()))),
            Token::String => Value::String(self.lexer.unquoted().into()),
            Token::Integer { magnitude, is_long } => match i32::try_from(magnitude) {
                Ok(int) if !is_long => Value::Int(int),
                _ => Value::Long(magnitude.try_into().map_err(|_| self.lexer.error(TOO_LARGE))?),
            },
            Token::Float(float) => Value::Float(float),
            Token::Double(double) => Value::Double(double),
            Token::Symbol("TRUE") => Value::Bool(true),
            Token::Symbol("FALSE") => Value::Bool(false),
            Token::Symbol("NULL") => Value::Null,
            Token::Symbol(name @ ("XPATH" | "XQUERY")) => {
                return Err(self.lexer.error(format!("{name} is not supported")));
            }
            _ => return Err(self.lexer.unexpected("a value")),
        };
        self.take(Term::Constant(value))
    }

    /// Steps over the token that stands for `term`.
    fn take(&mut self, term: Term) -> Result<Operand, Error> {
        let offset = self.lexer.offset();
        self.lexer.advance()?;
        Ok(operand(term, offset))
    }

    fn string(&mut self) -> Result<String, Error> {
        if self.lexer.token() != Token::String {
            return Err(self.lexer.unexpected("a string"));
        }
        let string = self.lexer.unquoted();
        self.lexer.advance()?;
        Ok(string)
    }

    /// One or more items, in parentheses.
    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        self.lexer.expect("(")?;
        let mut items = Vec::new();
        while items.is_empty() || self.lexer.accept(",")? {
            items.push(item(self)?);
        }
        self.lexer.expect(")")?;
        Ok(items)
    }

    fn field_or_call(&mut self) -> Result<Operand, Error> {
        let (name, offset) = (self.lexer.text(), self.lexer.offset());
        self.lexer.advance()?;
        if self.lexer.token() != Token::Symbol("(") {
            return Ok(operand(Term::Field(Field::named(name)), offset));
        }
        let arguments = self.list(|parser| parser.expression(Level::Prefix))?;
        self.call(name, offset, arguments)
    }

    fn call(&mut self, name: &str, offset: usize, arguments: Vec<Operand>) -> Result<Operand, Error> {
        let count = arguments.len();
        let offsets: Vec<_> = arguments.iter().map(|argument| argument.offset).collect();
        let mut arguments = arguments.into_iter().map(|argument| argument.expression);
        let mut next = || arguments.next().expect("the arguments were counted");
        let function = match (name, count) {
            ("REGEX", 2) => Function::Regex { pattern: self.pattern(next(), offsets[0])?, text: next() },
            ("REPLACE", 3) => {
                Function::Replace { text: next(), pattern: self.pattern(next(), offsets[1])?, replacement: next() }
            }
            ("SPLIT", 2 | 3) => {
                let (text, pattern) = (next(), self.pattern(next(), offsets[1])?);
                Function::Split(Split { text, pattern, limit: arguments.next() })
            }
            ("INLIST", 2) => Function::InList { list: next(), candidate: next() },
            ("MAKELIST", _) => Function::MakeList(arguments.collect()),
            ("REGEX" | "REPLACE" | "SPLIT" | "INLIST", _) => {
                return Err(self.lexer.error_at(offset, format!("wrong number of arguments for {name}")));
            }
            _ => return Err(self.lexer.error_at(offset, format!("unknown function {}", excerpt(name)))),
        };
        Ok(operand(Term::Call(Box::new(function)), offset))
    }

    fn pattern(&mut self, argument: Expression, offset: usize) -> Result<Pattern, Error> {
        self.regexes += 1;
        if self.regexes > MAX_REGEXES {
            return Err(self.lexer.error_at(offset, format!("more than {MAX_REGEXES} regular expressions")));
        }
        let Some(Value::String(pattern)) = argument.constant() else { return Ok(Pattern::Computed(argument)) };
        JavaRegex::new(pattern).map(Pattern::Fixed).map_err(|cause| self.lexer.error_at(offset, cause))
    }

    fn check_condition(&self, operand: &Located) -> Result<(), Error> {
        if operand.expression.is_condition() || operand.expression.is_field() {
            return Ok(());
        }
        Err(self.lexer.error_at(operand.offset, "expected a condition but found a value"))
    }

    fn check_ordered(&self, operand: &Located) -> Result<(), Error> {
        if operand.expression.is_condition() || matches!(operand.expression.constant(), Some(Value::String(_))) {
            return Err(self.lexer.error_at(operand.offset, "<, >, <=, >= and BETWEEN need a number"));
        }
        Ok(())
    }

    fn check_equatable(&self, left: &Located, right: &Located) -> Result<(), Error> {
        const NULL_COMPARED: &str = "only IS NULL and IS NOT NULL can test for NULL";
        match (left.expression.constant(), right.expression.constant()) {
            (Some(Value::Null), _) => Err(self.lexer.error_at(left.offset, NULL_COMPARED)),
            (_, Some(Value::Null)) => Err(self.lexer.error_at(right.offset, NULL_COMPARED)),
            (Some(Value::Bool(_)), Some(other)) if !matches!(other, Value::Bool(_)) => {
                Err(self.lexer.error_at(right.offset, "a boolean can equal only a boolean"))
            }
            _ => Ok(()),
        }
    }
}
