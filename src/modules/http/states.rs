//! `http.*` states. A dry run sends nothing.

use super::functions::{Patience, Request};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, Seconds, State, states};

states! {
    struct Expectation {
        /// The address.
        name: String,
        /// Text that the body must have.
        r#match: Option<String> = None,
        /// `string` or `pcre`.
        match_type: String = "string",
        /// The status that it must have.
        status: Value = None,
        /// `string`, `pcre` or `list`.
        status_type: String = "string",
        request: Request,
        _text: Ignored = true,
    }

    /// Have a request answered as expected.
    struct Query as "http.query", Reads {
        expectation: Expectation,
        /// How long to try again while the request itself fails.
        wait_for: Option<Seconds> = None,
        /// The pause between two requests.
        request_interval: Option<Seconds> = None,
    }

    /// Send a request until it is answered as expected.
    struct Wait as "http.wait_for_successful_query", Reads { expectation: Expectation, patience: Patience }
}

impl Expectation {
    fn check(&self) -> Result<Check<()>> {
        if self.r#match.is_none() && self.status.is_null() {
            return Err(Error::invocation("Either match text (match) or a status code (status) is required."));
        }
        self.judge(&Map::new())?;
        Ok(Check::Change((), Outcome::pending("The request would be sent (TEST MODE)", Map::new())))
    }

    fn judge(&self, answer: &Map) -> Result<Outcome> {
        let field = |key| answer.get(key).map(Value::to_string).unwrap_or_default();
        let (text, status, wanted) = (field("text"), field("status"), self.status.to_string());
        let unknown = |name, value| Err(Error::invocation(format!("'{value}' is not a {name}")));
        let mut findings = Vec::new();
        if let Some(wanted) = &self.r#match {
            findings.push(match &*self.match_type {
                "string" => (text.contains(wanted), format!("Match text \"{wanted}\"")),
                "pcre" => (Regex::new(wanted)?.occurs_in(&text)?, format!("Match pattern \"{wanted}\"")),
                other => return unknown("match_type", other),
            });
        }
        if !self.status.is_null() {
            findings.push(match (&*self.status_type, &self.status) {
                ("string" | "list", Value::List(all)) if all.iter().any(|it| it.to_string() == status) => {
                    (true, format!("Status {status}"))
                }
                ("string" | "list", _) => (status == wanted, format!("Status {wanted}")),
                ("pcre", _) => (Regex::new(&wanted)?.occurs_in(&status)?, format!("Status pattern \"{wanted}\"")),
                (other, _) => return unknown("status_type", other),
            });
        }
        let is_met = findings.iter().all(|it| it.0);
        let sentences =
            findings.iter().map(|(is_found, what)| format!("{what} was {}found.", if *is_found { "" } else { "not " }));
        let cause = answer.get("error").filter(|_| !is_met).map(Value::to_string);
        Ok(Outcome::settled(is_met, sentences.chain(cause).collect::<Vec<_>>().join(" "), Map::new()))
    }
}

impl State for Query {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        self.expectation.check()
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Expectation { name, request, .. }, patience) =
            (&self.expectation, Patience::new(self.wait_for, self.request_interval));
        let answer = patience.repeat(cx, &|| request.send(cx, name), |answer| !answer.contains_key("error"))?;
        self.expectation.judge(&answer)?.into_applied(changes)
    }
}

impl State for Wait {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        self.expectation.check()
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let attempt = || self.expectation.judge(&self.expectation.request.send(cx, &self.expectation.name)?);
        self.patience.repeat(cx, &attempt, |outcome| outcome.result == Some(true))?.into_applied(changes)
    }
}
