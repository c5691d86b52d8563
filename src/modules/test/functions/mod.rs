//! `test.*`: check that a host answers, and see how arguments and failures travel.

mod arguments;
mod versions;

use std::time::{Duration, Instant};

use sha2::{Digest, Sha256, Sha512};

use crate::base::job::Argument;
use crate::base::{Error, ErrorKind, Result, Value};
use crate::engine::{Ctx, Keywords, OneOrMany, Rest, Seconds, functions};

functions! {
    /// Return `True`, to show that the host can run functions.
    ///
    /// Example:
    ///
    ///     natron ssh '*' test.ping
    struct Ping as "test.ping", Reads => ping {}

    /// Return `True`.
    struct True as "test.true", Reads => test_true {}

    /// Return `False`. That is not a failure.
    struct False as "test.false", Reads => test_false {}

    /// Wait, then return `True`.
    struct Sleep as "test.sleep", Reads => sleep {
        /// How long to wait.
        length: Seconds,
    }

    /// Wait a random number of whole seconds, then return `True`.
    struct RandSleep as "test.rand_sleep", Reads => rand_sleep {
        /// The longest wait.
        max: u64 = 60,
    }

    /// Return the hash of a random number.
    struct RandomHash as "test.random_hash" | "test.rand_str", Reads => random_hash {
        /// The largest number to draw.
        size: u64 = 9999999999,
        /// `sha256` or `sha512`.
        hash_type: Option<String> = None,
    }

    /// Return a Fibonacci number, and the seconds that it took.
    struct Fib as "test.fib", Reads => fib {
        /// Which one, up to 184.
        num: u32,
    }

    /// Return a Collatz sequence, and the seconds that it took.
    struct Collatz as "test.collatz", Reads => collatz {
        /// The first number, from 1.
        start: u32,
    }

    /// Return `True`, with a chosen status for the job.
    struct Retcode as "test.retcode", Reads => retcode {
        /// The status.
        code: i32 = 42,
    }

    /// Fail with an error.
    struct Exception as "test.exception", Reads => exception {
        /// The error's message.
        message: String = "Test Exception",
    }

    /// Fail with an error of a given name.
    struct RaiseException as "test.raise_exception", Reads => raise_exception {
        /// The name, such as `ValueError`.
        name: String,
        /// The message.
        args: Rest<String>,
    }

    /// Fail unless a value is true.
    struct Assertion as "test.assertion", Reads => assertion {
        /// The value.
        assertion: Value,
    }

    /// Call another function, and return its result.
    struct CrossTest as "test.cross_test", Reads => cross_test {
        /// The function.
        func: String,
        /// Its arguments.
        args: OneOrMany<Value> = None,
    }

    /// Call another function, and return its result or, on an error, `None`.
    struct Try as "test.try" => test_try {
        /// The function.
        module: String,
        /// Return an error's message in place of `None`.
        return_try_exception: bool = false,
        /// Its arguments.
        kwargs: Keywords,
    }
}

fn random_up_to(largest: u64) -> Result<u64> {
    let random = getrandom::u64().map_err(|cause| Error::execution(format!("no random numbers: {cause}")))?;
    Ok(largest.checked_add(1).map_or(random, |count| random % count))
}

fn with_seconds(result: impl Into<Value>, start: Instant) -> Result<Value> {
    Ok(Value::List(vec![result.into(), start.elapsed().as_secs_f64().into()]))
}

fn ping(_: Ping, cx: &Ctx) -> Result<Value> {
    if cx.policy.proxy_type.is_some() { cx.call("device.ping", Vec::new()) } else { Ok(true.into()) }
}

fn test_true(_: True, _: &Ctx) -> Result<bool> {
    Ok(true)
}

fn test_false(_: False, _: &Ctx) -> Result<bool> {
    Ok(false)
}

fn sleep(args: Sleep, cx: &Ctx) -> Result<bool> {
    cx.sleep(args.length.0).map(|()| true)
}

fn rand_sleep(args: RandSleep, cx: &Ctx) -> Result<bool> {
    cx.sleep(Duration::from_secs(random_up_to(args.max)?)).map(|()| true)
}

fn random_hash(args: RandomHash, _: &Ctx) -> Result<String> {
    let number = random_up_to(args.size)?.to_string();
    match args.hash_type.as_deref().unwrap_or("sha256") {
        "sha256" => Ok(hex::encode(Sha256::digest(number))),
        "sha512" => Ok(hex::encode(Sha512::digest(number))),
        other => Err(Error::unsupported(format!("natron does not support the hash_type '{other}' here"))
            .hint("use sha256 or sha512")),
    }
}

fn fib(args: Fib, _: &Ctx) -> Result<Value> {
    let start = Instant::now();
    let pair = (0..args.num).try_fold((1, 0), |(before, now): (i128, i128), _| Some((now, before.checked_add(now)?)));
    let (_, number) = pair.ok_or_else(|| Error::unsupported("natron's numbers reach only to test.fib 184"))?;
    with_seconds(number, start)
}

fn collatz(args: Collatz, _: &Ctx) -> Result<Value> {
    if args.start == 0 {
        return Err(Error::invocation("a Collatz sequence cannot start at 0"));
    }
    let start = Instant::now();
    let (mut steps, mut number, mut was_halved) = (Vec::new(), i128::from(args.start), false);
    while number != 1 {
        // Python's division gives floats.
        steps.push(if was_halved { Value::Float(number as f64) } else { number.into() });
        was_halved |= number % 2 == 0;
        number = if number % 2 == 0 { number / 2 } else { 3 * number + 1 };
    }
    with_seconds(steps, start)
}

fn retcode(args: Retcode, cx: &Ctx) -> Result<bool> {
    cx.set_retcode(args.code);
    Ok(true)
}

fn exception(args: Exception, _: &Ctx) -> Result<Value> {
    Err(Error::execution(args.message))
}

fn raise_exception(args: RaiseException, _: &Ctx) -> Result<Value> {
    Err(Error::execution(args.args.0.join(", ")).at(args.name))
}

fn assertion(args: Assertion, _: &Ctx) -> Result<Value> {
    if args.assertion.is_truthy() { Ok(Value::Null) } else { Err(Error::execution("AssertionError")) }
}

fn cross_test(args: CrossTest, cx: &Ctx) -> Result<Value> {
    cx.call_named(
        &args.func,
        args.args.0.into_iter().map(|value| Argument { name: None, value, spelling: None }).collect(),
    )
}

fn test_try(args: Try, cx: &Ctx) -> Result<Value> {
    match cx.call_named(&args.module, args.kwargs.0) {
        Err(error) if error.kind != ErrorKind::Interrupted => {
            Ok(args.return_try_exception.then_some(error.into_details().message).into())
        }
        outcome => outcome,
    }
}
