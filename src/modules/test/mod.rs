//! `test.*`: check that a host answers, and see how arguments and failures travel.

mod arguments;
mod versions;

use std::time::{Duration, Instant};

use sha2::{Digest, Sha256, Sha512};

use crate::engine::{Ctx, Entry, Function, Keywords, OneOrMany, Rest, Seconds, args};
use crate::job::Argument;
use crate::value::{Error, ErrorKind, Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Ping>(),
    Entry::of::<False>(),
    Entry::of::<arguments::Echo>(),
    Entry::of::<arguments::Outputter>(),
    Entry::of::<arguments::Arg>(),
    Entry::of::<arguments::ArgClean>(),
    Entry::of::<arguments::ArgType>(),
    Entry::of::<arguments::ArgRepr>(),
    Entry::of::<arguments::Kwarg>(),
    Entry::of::<versions::Version>(),
    Entry::of::<versions::VersionsInformation>(),
    Entry::of::<versions::VersionsReport>(),
    Entry::of::<versions::GetOpts>(),
    Entry::of::<versions::OptsPkg>(),
    Entry::of::<versions::ConfTest>(),
    Entry::of::<Sleep>(),
    Entry::of::<RandSleep>(),
    Entry::of::<RandomHash>(),
    Entry::of::<Fib>(),
    Entry::of::<Collatz>(),
    Entry::of::<Retcode>(),
    Entry::of::<Exception>(),
    Entry::of::<RaiseException>(),
    Entry::of::<Assertion>(),
    Entry::of::<CrossTest>(),
    Entry::of::<Try>(),
];

args! {
    /// Return `True`, to show that the host can run functions.
    struct Ping as "test.ping" | "test.true", Reads {}

    /// Return `False`. That is not a failure.
    struct False as "test.false", Reads {}

    /// Wait, then return `True`.
    struct Sleep as "test.sleep", Reads {
        /// How long to wait.
        length: Seconds,
    }

    /// Wait a random number of whole seconds, then return `True`.
    struct RandSleep as "test.rand_sleep", Reads {
        /// The longest wait.
        max: u64 = 60,
    }

    /// Return the hash of a random number.
    struct RandomHash as "test.random_hash" | "test.rand_str", Reads {
        /// The largest number to draw.
        size: u64 = 9999999999,
        /// `sha256` or `sha512`.
        hash_type: Option<String> = None,
    }

    /// Return a Fibonacci number, and the seconds that it took.
    struct Fib as "test.fib", Reads {
        /// Which one, up to 184.
        num: u32,
    }

    /// Return a Collatz sequence, and the seconds that it took.
    struct Collatz as "test.collatz", Reads {
        /// The first number, from 1.
        start: u32,
    }

    /// Return `True`, with a chosen status for the job.
    struct Retcode as "test.retcode", Reads {
        /// The status.
        code: i32 = 42,
    }

    /// Fail with an error.
    struct Exception as "test.exception", Reads {
        /// The error's message.
        message: String = "Test Exception",
    }

    /// Fail with an error of a given name.
    struct RaiseException as "test.raise_exception", Reads {
        /// The name, such as `ValueError`.
        name: String,
        /// The message.
        args: Rest<String>,
    }

    /// Fail unless a value is true.
    struct Assertion as "test.assertion", Reads {
        /// The value.
        assertion: Value,
    }

    /// Call another function, and return its result.
    struct CrossTest as "test.cross_test", Reads {
        /// The function.
        func: String,
        /// Its arguments.
        args: OneOrMany<Value> = None,
    }

    /// Call another function, and return its result or, on an error, `None`.
    struct Try as "test.try" {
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

impl Function for Ping {
    type Output = bool;

    fn call(self, _: &Ctx) -> Result<bool> {
        Ok(true)
    }
}

impl Function for False {
    type Output = bool;

    fn call(self, _: &Ctx) -> Result<bool> {
        Ok(false)
    }
}

impl Function for Sleep {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        cx.sleep(self.length.0).map(|()| true)
    }
}

impl Function for RandSleep {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        cx.sleep(Duration::from_secs(random_up_to(self.max)?)).map(|()| true)
    }
}

impl Function for RandomHash {
    type Output = String;

    fn call(self, _: &Ctx) -> Result<String> {
        let number = random_up_to(self.size)?.to_string();
        match self.hash_type.as_deref().unwrap_or("sha256") {
            "sha256" => Ok(hex::encode(Sha256::digest(number))),
            "sha512" => Ok(hex::encode(Sha512::digest(number))),
            other => Err(Error::unsupported(format!("natron does not support the hash_type '{other}' here"))
                .hint("use sha256 or sha512")),
        }
    }
}

impl Function for Fib {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        let start = Instant::now();
        let pair =
            (0..self.num).try_fold((1, 0), |(before, now): (i128, i128), _| Some((now, before.checked_add(now)?)));
        let (_, number) = pair.ok_or_else(|| Error::unsupported("natron's numbers reach only to test.fib 184"))?;
        with_seconds(number, start)
    }
}

impl Function for Collatz {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        if self.start == 0 {
            return Err(Error::invocation("a Collatz sequence cannot start at 0"));
        }
        let start = Instant::now();
        let (mut steps, mut number, mut was_halved) = (Vec::new(), i128::from(self.start), false);
        while number != 1 {
            // Python's division gives floats.
            steps.push(if was_halved { Value::Float(number as f64) } else { number.into() });
            was_halved |= number % 2 == 0;
            number = if number % 2 == 0 { number / 2 } else { 3 * number + 1 };
        }
        with_seconds(steps, start)
    }
}

impl Function for Retcode {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        cx.set_retcode(self.code);
        Ok(true)
    }
}

impl Function for Exception {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        Err(Error::execution(self.message))
    }
}

impl Function for RaiseException {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        Err(Error::execution(self.args.0.join(", ")).at(self.name))
    }
}

impl Function for Assertion {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        if self.assertion.is_truthy() { Ok(Value::Null) } else { Err(Error::execution("AssertionError")) }
    }
}

impl Function for CrossTest {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        cx.call_named(
            &self.func,
            self.args.0.into_iter().map(|value| Argument { name: None, value, spelling: None }).collect(),
        )
    }
}

impl Function for Try {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        match cx.call_named(&self.module, self.kwargs.0) {
            Err(error) if error.kind != ErrorKind::Interrupted => {
                Ok(self.return_try_exception.then_some(error.into_details().message).into())
            }
            outcome => outcome,
        }
    }
}
