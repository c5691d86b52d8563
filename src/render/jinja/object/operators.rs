//! Python's arithmetic.

use super::{Kind, Object, Sequence};
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::limits;
use crate::render::jinja::object::format::percent;

fn fitted(number: Option<i128>) -> Outcome<Object> {
    let Some(number) = number else { fail!("the number is larger than the limit of 128 bits") };
    Ok(Object::Int(number))
}

pub fn unary(sign: &str, value: &Object) -> Outcome<Object> {
    match (value.defined()?, value.as_int()) {
        (_, Some(number)) => fitted(if sign == "-" { number.checked_neg() } else { Some(number) }),
        (Object::Float(number), _) => Ok(Object::Float(if sign == "-" { -number } else { *number })),
        _ => fail!("bad operand type for unary {sign}: '{}'", value.type_name()),
    }
}

pub fn binary(sign: &str, left: &Object, right: &Object) -> Outcome<Object> {
    if let ("%", Object::Str(template)) = (sign, left) {
        return percent(template, right).map(Into::into);
    }
    if let (Some(a), Some(b)) = (left.as_int(), right.as_int())
        && sign != "/"
        && (sign != "**" || b >= 0)
    {
        return integers(sign, a, b);
    }
    if let (Some(a), Some(b)) = (left.as_float(), right.as_float()) {
        return floats(sign, a, b).map(Object::Float);
    }
    let joinable = |sequence: &Sequence| matches!(sequence.kind, Kind::List | Kind::Tuple);
    Ok(match (sign, left.defined()?, right.defined()?) {
        ("+", Object::Str(a), Object::Str(b)) => {
            limits::text_fits(a.len() + b.len())?;
            [&**a, &**b].concat().into()
        }
        ("+", Object::Bytes(a), Object::Bytes(b)) => {
            limits::items_fit(a.len() + b.len())?;
            Object::Bytes([&**a, &**b].concat().into())
        }
        ("+", Object::Sequence(a), Object::Sequence(b)) if a.kind == b.kind && joinable(a) => {
            limits::items_fit(a.len() + b.len())?;
            Object::Sequence(Sequence::new(a.kind, a.iter().chain(b.iter()).collect()))
        }
        ("+", Object::Str(_) | Object::Sequence(_), _) if matches!(left.type_name(), "str" | "list" | "tuple") => {
            fail!("can only concatenate {0} (not \"{1}\") to {0}", left.type_name(), right.type_name())
        }
        ("-", Object::Sequence(keys), _) if keys.kind == Kind::Keys => {
            let (unwanted, mut kept) = (Object::list(right.items()?), Vec::new());
            for key in keys.iter() {
                kept.extend(key.compare("not in", &unwanted)?.then_some(key));
            }
            Object::Sequence(Sequence::new(Kind::Keys, kept))
        }
        ("*", Object::Str(text), times) | ("*", times, Object::Str(text)) if times.as_int().is_some() => {
            limits::text_fits(text.len().saturating_mul(times.count()?))?;
            text.repeat(times.count()?).into()
        }
        ("*", Object::Sequence(items), times) | ("*", times, Object::Sequence(items))
            if times.as_int().is_some() && joinable(items) =>
        {
            let length = items.len().saturating_mul(times.count()?);
            limits::items_fit(length)?;
            Object::Sequence(Sequence::new(items.kind, items.to_vec().into_iter().cycle().take(length).collect()))
        }
        _ => fail!("unsupported operand type(s) for {sign}: '{}' and '{}'", left.type_name(), right.type_name()),
    })
}

fn integers(sign: &str, a: i128, b: i128) -> Outcome<Object> {
    // Python rounds a quotient down, not towards zero.
    let is_rounded_up = || a.checked_rem(b).is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0));
    fitted(match sign {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "**" => u32::try_from(b).ok().and_then(|power| a.checked_pow(power)),
        _ if b == 0 => fail!("integer division or modulo by zero"),
        "//" => a.checked_div(b).map(|quotient| quotient - i128::from(is_rounded_up())),
        _ => a.checked_rem(b).map(|rest| if is_rounded_up() { rest + b } else { rest }),
    })
}

fn floats(sign: &str, a: f64, b: f64) -> Outcome<f64> {
    let rest = || match a % b {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(match sign {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "**" if a.is_finite() && b.is_finite() && !a.powf(b).is_finite() => {
            fail!("the power is not a finite real number")
        }
        "**" => a.powf(b),
        _ if b == 0.0 => fail!("division by zero"),
        "/" => a / b,
        "//" => ((a - rest()) / b).round().copysign(a / b),
        _ => rest(),
    })
}
