//! A parsed selector and its evaluation.
//!
//! An expression is a first term and the steps applied to it in turn, so `a OR b OR c` is one flat list however long
//! it grows. Only right operands recurse, and the parser bounds their depth.

use towline_message::Value;

use crate::field::{Field, Scope};
use crate::function::Function;
use crate::like::Like;
use crate::operators::{self, Arithmetic, Comparison, Strings, truth};

pub(crate) struct Expression {
    first: Term,
    steps: Vec<Step>,
}

pub(crate) enum Term {
    Constant(Value<'static>),
    Field(Field),
    Call(Box<Function>),
}

/// An operator, with all its operands but the left one.
pub(crate) enum Step {
    Or(Expression),
    And(Expression),
    Not,
    IsNull,
    Equal(Expression, Strings),
    Compare(Comparison, Expression, Strings),
    /// `outside` is not the same as NOT: a string is neither between two numbers nor outside them.
    Between {
        bounds: Box<[Expression; 2]>,
        outside: bool,
        strings: Strings,
    },
    /// The members are sorted.
    In(Box<[String]>),
    Like(Box<Like>),
    Negate,
    Arithmetic(Arithmetic, Expression),
}

impl From<Term> for Expression {
    fn from(first: Term) -> Self {
        Self { first, steps: Vec::new() }
    }
}

impl Expression {
    pub(crate) fn push(&mut self, step: Step) {
        // Most expressions have one step, and a first push would make room for four.
        self.steps.reserve_exact(usize::from(self.steps.is_empty()));
        self.steps.push(step);
    }

    pub(crate) fn negate_if(&mut self, negated: bool) {
        if negated {
            self.push(Step::Not);
        }
    }

    /// The only term, if no operator is applied to it.
    pub(crate) fn bare(&self) -> Option<&Term> {
        self.steps.is_empty().then_some(&self.first)
    }

    pub(crate) fn constant(&self) -> Option<&Value<'static>> {
        if let Some(Term::Constant(value)) = self.bare() { Some(value) } else { None }
    }

    pub(crate) fn is_field(&self) -> bool {
        matches!(self.bare(), Some(Term::Field(_)))
    }

    /// Whether it is true, false or unknown for every message.
    pub(crate) fn is_condition(&self) -> bool {
        match (self.steps.last(), &self.first) {
            (Some(step), _) => !matches!(step, Step::Negate | Step::Arithmetic(..)),
            (None, Term::Constant(value)) => matches!(value, Value::Bool(_) | Value::Null),
            (None, Term::Call(function)) => function.is_condition(),
            (None, Term::Field(_)) => false,
        }
    }

    /// The value for a message. Null also stands for unknown.
    pub(crate) fn evaluate<'a>(&'a self, scope: &'a Scope<'_>) -> Value<'a> {
        let mut value = match &self.first {
            Term::Constant(Value::String(text)) => Value::String(text.as_ref().into()),
            Term::Constant(value) => value.clone(),
            Term::Field(field) => field.read(scope),
            Term::Call(function) => function.evaluate(scope),
        };
        for step in &self.steps {
            value = step.apply(value, scope);
        }
        value
    }
}

impl Step {
    fn apply<'a>(&'a self, left: Value<'a>, scope: &'a Scope<'_>) -> Value<'a> {
        let answer = match (self, &left) {
            (Self::Or(right), _) => operators::or(truth(&left), || truth(&right.evaluate(scope))),
            (Self::And(right), _) => operators::and(truth(&left), || truth(&right.evaluate(scope))),
            (Self::Not, _) => truth(&left).map(|answer| !answer),
            (Self::IsNull, _) => Some(matches!(left, Value::Null)),
            (Self::Equal(right, strings), _) => operators::equal(&left, &right.evaluate(scope), *strings),
            (Self::Compare(test, right, strings), _) => test.apply(&left, &right.evaluate(scope), *strings),
            (Self::Between { bounds, outside, strings }, _) => {
                let [low, high] = &**bounds;
                let test = |test: Comparison, bound: &Expression| test.apply(&left, &bound.evaluate(scope), *strings);
                match outside {
                    true => operators::or(test(Comparison::Less, low), || test(Comparison::Greater, high)),
                    false => operators::and(test(Comparison::AtLeast, low), || test(Comparison::AtMost, high)),
                }
            }
            (Self::In(members), Value::String(text)) => {
                Some(members.binary_search_by(|member| member.as_str().cmp(text)).is_ok())
            }
            (Self::In(_), _) | (Self::Like(_), Value::Null) => None,
            (Self::Like(like), _) => Some(matches!(&left, Value::String(text) if like.matches(text))),
            (Self::Negate, _) => return operators::negate(&left),
            (Self::Arithmetic(operator, right), _) => return operator.apply(left, &right.evaluate(scope)),
        };
        answer.map_or(Value::Null, Value::Bool)
    }
}
