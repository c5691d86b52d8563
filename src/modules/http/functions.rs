//! `http.*`

use std::time::{Duration, Instant};

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::base::{Error, Map, Result, Value, json, map, text, yaml};
use crate::engine::{Ctx, Ignored, OneOrMany, Seconds, Unsupported, functions};
use crate::host::web::{Answer, Client};

const IN_FORM: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Without `request_interval`, Salt asks as fast as it can.
const LEAST_INTERVAL: Duration = Duration::from_millis(200);

functions! {
    pub struct Request {
        /// Such as `POST`.
        method: String = "GET",
        /// What to add to the address as its query.
        params: Option<Map> = None,
        /// The body: text, or a map for a form.
        data: Value = None,
        /// Headers.
        header_dict: Option<Map> = None,
        /// Further headers, each as `Name: value`.
        header_list: OneOrMany<String> = None,
        /// For basic authentication.
        username: Option<String> = None,
        /// Its password.
        password: Option<String> = None,
        /// The file of certificates to trust.
        ca_bundle: Option<String> = None,
        /// Whether the server's certificate is checked.
        verify_ssl: Option<bool> = None,
        /// The `User-Agent`.
        agent: Option<String> = None,
        /// With False, a status of 400 or more is no error.
        raise_error: bool = true,
        /// Settings for this request, such as `http_request_timeout`.
        opts: Option<Map> = None,
        /// Add the body under `dict`, as data.
        decode: bool = false,
        /// `json`, `yaml` or `plain`; by default as the server says.
        decode_type: String = "auto",
        /// Add the headers.
        headers: bool = false,
        _backend: Ignored = None,
        _hide_fields: Ignored = None,
        _ssl: Ignored = None,
        _cert: Unsupported = None,
        _cookies: Unsupported = None,
        _data_file: Unsupported = None,
        _formdata: Unsupported = false,
        _header_file: Unsupported = None,
        _test_url: Unsupported = None,
        _text_out: Unsupported = None,
    }

    /// Send a request, and return the body. A failure has `error`.
    struct Query as "http.query" => query {
        /// The address.
        url: String,
        request: Request,
        /// Add the status.
        status: bool = false,
        /// Add the body under `text` too.
        text: bool = false,
    }

    /// Send a request until it succeeds.
    struct Wait as "http.wait_for_successful_query" => wait { query: Query, patience: Patience }

    pub struct Patience {
        /// How long to go on.
        wait_for: Seconds = 300,
        /// The pause between two requests.
        request_interval: Option<Seconds> = None,
    }
}

fn form(fields: &Map) -> String {
    let escaped = |value: &Value| utf8_percent_encode(&value.to_string(), IN_FORM).to_string().replace("%20", "+");
    fields.iter().map(|(name, value)| format!("{}={}", escaped(name), escaped(value))).collect::<Vec<_>>().join("&")
}

impl Request {
    fn all_headers(&self, has_body: bool) -> Vec<(String, String)> {
        let mut all = Map::new();
        let mut set = |name: &str, value: String| all.insert(name.trim().to_lowercase().into(), value.trim().into());
        has_body.then(|| set("content-type", "application/x-www-form-urlencoded".into()));
        self.agent.as_ref().map(|agent| set("user-agent", agent.clone()));
        if let Some((user, password)) = self.username.as_ref().zip(self.password.as_ref()) {
            set(
                "authorization",
                format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"))),
            );
        }
        for (name, value) in self.header_dict.iter().flatten() {
            set(&name.to_string(), value.to_string());
        }
        for (name, value) in self.header_list.0.iter().filter_map(|line| line.split_once(':')) {
            set(name, value.into());
        }
        all.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    fn fetch(&self, cx: &Ctx, url: &str) -> Result<Answer> {
        let mut opts = cx.opts.clone();
        opts.extend(self.opts.clone().unwrap_or_default());
        opts.extend(self.ca_bundle.as_ref().map(|file| ("ca_bundle".into(), file.into())));
        opts.extend(self.verify_ssl.map(|verifies| ("verify_ssl".into(), verifies.into())));
        let query = self
            .params
            .as_ref()
            .filter(|it| !it.is_empty())
            .map(|it| format!("{}{}", if url.contains('?') { '&' } else { '?' }, form(it)));
        let body = match &self.data {
            Value::Null => None,
            Value::Map(fields) => Some(form(fields)),
            text => Some(text.to_string()),
        };
        let (address, headers) = (format!("{url}{}", query.unwrap_or_default()), self.all_headers(body.is_some()));
        let headers: Vec<_> = headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        Client::new(&opts, true).send(&self.method.to_uppercase(), &address, &headers, body.as_deref())
    }

    fn decoded(&self, answer: &Answer, body: &str) -> Result<Option<Value>> {
        let said = answer.headers.get("Content-Type").map_or("json".into(), Value::to_string);
        let kind = if self.decode_type == "auto" { &said } else { &self.decode_type };
        match ["json", "yaml", "xml"].into_iter().find(|name| kind.contains(name)) {
            Some("json") => json::parse(body).map(Some),
            Some("yaml") => yaml::load(body, "the answer").map(Some),
            Some(_) => Err(Error::unsupported("natron does not decode XML")),
            None => Ok(None),
        }
    }

    /// With `status` and `text`, as far as there are such.
    pub fn send(&self, cx: &Ctx, url: &str) -> Result<Map> {
        let answer = match self.fetch(cx, url) {
            Ok(answer) => answer,
            Err(error) => return Ok(map! { "status" => 0, "error" => error.to_string() }),
        };
        let body = text::lossy(answer.body.clone());
        let mut result = map! { "body" => &body, "status" => answer.status };
        if answer.status >= 400 && self.raise_error {
            return Ok(result.with("error", format!("HTTP {}: {}", answer.status, answer.reason).into()));
        }
        result.extend(self.headers.then(|| ("headers".into(), answer.headers.clone().into())));
        if self.decode {
            result.extend(self.decoded(&answer, &body)?.map(|data| ("dict".into(), data)));
        }
        Ok(result.with("text", body.into()))
    }
}

impl Patience {
    pub fn new(wait_for: Option<Seconds>, request_interval: Option<Seconds>) -> Self {
        Self { wait_for: wait_for.unwrap_or(Seconds(Duration::ZERO)), request_interval }
    }

    /// The first that `is_good`, or else the last.
    pub fn repeat<T>(&self, cx: &Ctx, attempt: &dyn Fn() -> Result<T>, is_good: fn(&T) -> bool) -> Result<T> {
        let start = Instant::now();
        loop {
            let outcome = attempt()?;
            if is_good(&outcome) || start.elapsed() >= self.wait_for.0 {
                return Ok(outcome);
            }
            cx.sleep(self.request_interval.map_or(LEAST_INTERVAL, |it| it.0))?;
        }
    }
}

impl Query {
    fn conclude(&self, cx: &Ctx, mut result: Map) -> Map {
        let has_failed = result.contains_key("error");
        if has_failed && cx.is_called_directly() {
            cx.set_retcode(1);
        }
        let has_status = self.status || (has_failed && result.contains_key("body"));
        let has_text = self.text || (self.request.decode && !result.contains_key("dict"));
        result.retain(|key, _| {
            (has_status || key.as_str() != Some("status")) && (has_text || key.as_str() != Some("text"))
        });
        result
    }
}

fn query(args: Query, cx: &Ctx) -> Result<Map> {
    Ok(args.conclude(cx, args.request.send(cx, &args.url)?))
}

fn wait(Wait { query, patience }: Wait, cx: &Ctx) -> Result<Map> {
    let last = patience.repeat(cx, &|| query.request.send(cx, &query.url), |result| !result.contains_key("error"))?;
    Ok(query.conclude(cx, last))
}
