//! A login to a device that has a command line in place of a shell.

use std::time::Duration;

use tokio::time::timeout;

use crate::base::config::Setting;
use crate::base::pattern::Regex;
use crate::base::{Error, ErrorKind, Result, Secret, Value};
use crate::ssh::{Channel, Client, Connection, Event, HostKeyPolicy, Identity, Interactive, Login, Terminal};

const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
/// What looks like a prompt is one only if nothing follows it for this long.
const QUIET: Duration = Duration::from_millis(20);
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const SAMPLE_PROMPT: &str = r"\(Cmd\)";

/// The `proxy` settings of the types `ssh` and `ssh_sample`.
pub struct Device {
    login: Login,
    prompt: Regex,
    failure: Option<Regex>,
    /// Typed after each login.
    setup: Vec<String>,
    /// A question's pattern, and the keys that answer it.
    answers: Vec<(Regex, String)>,
    timeout: Duration,
}

impl Device {
    pub fn read(settings: &Value) -> Result<Self> {
        let all = Setting::from_value("proxy", settings, "the proxy's settings");
        let pattern = |setting: &Setting, text: &str| Regex::new(text).map_err(|error| setting.fault(&error.message));
        let whole_line = |setting: &Setting, text: &str| pattern(setting, &format!(r"\s*(?:{text})\s*\Z"));
        let mut login = Login { identity: Identity::Agent, host_keys: Some(HostKeyPolicy::Strict), ..Login::default() };
        let (mut prompt, mut failure, mut setup, mut answers, mut limit) = (None, None, Vec::new(), Vec::new(), None);
        for entry in all.entries()?.iter().filter(|entry| !entry.is_null()) {
            let text = || entry.text().map(Option::unwrap_or_default);
            match entry.key.as_str() {
                "proxytype" if text()? == "ssh_sample" => drop(prompt.get_or_insert(whole_line(entry, SAMPLE_PROMPT)?)),
                "host" => login.host = text()?,
                "port" => login.port = entry.number()?,
                "username" | "user" => login.user = entry.text()?,
                "password" | "passwd" => login.password = entry.text()?.map(Secret::new),
                "priv" => login.identity = entry.path()?.map_or(Identity::Agent, Identity::File),
                "priv_passwd" => login.passphrase = entry.text()?.map(Secret::new),
                "ssh_options" => login.options = entry.list()?,
                "known_hosts_file" => login.known_hosts_file = entry.path()?,
                "key_accept" if entry.flag()? == Some(true) => login.host_keys = Some(HostKeyPolicy::AcceptNew),
                "prompt" => prompt = Some(whole_line(entry, &text()?)?),
                "error_pattern" => failure = Some(pattern(entry, &format!("(?m){}", text()?))?),
                "setup" => setup = entry.list()?,
                "timeout" => limit = entry.seconds()?,
                "answers" => {
                    for answer in entry.entries()? {
                        answers.push((whole_line(entry, &answer.key)?, answer.text()?.unwrap_or_default()));
                    }
                }
                "proxytype" | "key_accept" | "multiprocessing" => {}
                _ => return Err(entry.fault("is not a setting of this proxy type")),
            }
        }
        if login.host.is_empty() || login.host.starts_with('-') {
            return Err(all.fault("needs a `host`"));
        }
        let prompt =
            prompt.ok_or_else(|| all.fault("needs a `prompt`").hint(r"a regular expression, such as '\S+[>#]'"))?;
        let timeout = limit.unwrap_or(USUAL_TIMEOUT);
        Ok(Self { login: Login { timeout: Some(timeout), ..login }, prompt, failure, setup, answers, timeout })
    }
}

pub struct Session {
    connection: Connection,
    channel: Box<Channel>,
}

impl Session {
    pub async fn open(client: &Client, device: &Device) -> Result<Self> {
        let connection = client.connect(&client.route(&device.login)?).await.map_err(|error| match error.kind {
            ErrorKind::HostKeyUnknown => {
                error.hint("if that is the right key, add it to `known_hosts_file`, or set `key_accept`")
            }
            _ => error,
        })?;
        // Wide, so that the device does not fold its lines.
        let terminal = Terminal { name: "dumb".into(), size: (511, 1000), echoes: true };
        let Interactive::Started(channel) = connection.interact(None, &terminal).await? else {
            return Err(Error::execution("the device has ended the login"));
        };
        let mut session = Self { connection, channel };
        session.read_to_prompt(device, false).await.map_err(|error| error.at("after the login"))?;
        session.send(device, &device.setup).await.map_err(|error| error.at("`setup`"))?;
        Ok(session)
    }

    /// Passes over what the device has printed unasked.
    pub async fn is_alive(&mut self) -> bool {
        while let Ok(event) = timeout(QUIET / 10, self.channel.recv()).await {
            if !matches!(event, Ok(Event::Stdout(_) | Event::Stderr(_))) {
                return false;
            }
        }
        true
    }

    /// What each line prints. A line may hold a password, so an error gives only its number.
    pub async fn send(&mut self, device: &Device, lines: &[String]) -> Result<Vec<String>> {
        if let Some(index) = lines.iter().position(|line| line.contains(char::is_control)) {
            return Err(Error::invocation(format!("line {} has a control character; nothing was sent", index + 1)));
        }
        let mut all = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            let at_line = |error: Error| error.at(format_args!("line {} of {}", index + 1, lines.len()));
            self.channel.send(format!("{line}\n").into()).await.map_err(at_line)?;
            let printed = self.read_to_prompt(device, true).await.map_err(at_line)?;
            let printed = without_echo(&printed, line);
            if device.failure.as_ref().map_or(Ok(false), |pattern| pattern.occurs_in(printed))? {
                return Err(at_line(Error::execution(format!("the device answers: {printed}"))));
            }
            all.push(printed.into());
        }
        Ok(all)
    }

    /// After a command, the line that it was typed on cannot be the prompt.
    async fn read_to_prompt(&mut self, device: &Device, follows_command: bool) -> Result<String> {
        let mut bytes = Vec::new();
        let reading = async {
            loop {
                let start = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
                let last = String::from_utf8_lossy(&bytes[start..]).rsplit('\r').next().unwrap_or_default().to_owned();
                let is_it = |pattern: &Regex| !last.is_empty() && pattern.matches_start(&last) == Ok(true);
                let answer = device.answers.iter().find(|(question, _)| is_it(question));
                let has_paused = answer.is_some() || ((start > 0 || !follows_command) && is_it(&device.prompt));
                let event = tokio::select! {
                    event = self.channel.recv() => event?,
                    () = tokio::time::sleep(QUIET), if has_paused => {
                        bytes.truncate(start);
                        let Some((_, keys)) = answer else { return Ok(()) };
                        self.channel.send(keys.clone().into()).await?;
                        continue;
                    }
                };
                match event {
                    Event::Stdout(more) | Event::Stderr(more) if bytes.len() < MAX_OUTPUT_BYTES => bytes.extend(more),
                    Event::Exit(_) => {
                        return Err(Error::new(ErrorKind::ConnectionLost, "the device has ended the login"));
                    }
                    _ => {
                        return Err(Error::execution(format!(
                            "the device has printed more than {} MiB",
                            MAX_OUTPUT_BYTES >> 20
                        )));
                    }
                }
            }
        };
        let outcome = timeout(device.timeout, reading).await;
        let printed = String::from_utf8_lossy(&bytes).replace('\r', "");
        outcome.unwrap_or_else(|_| {
            let (seconds, last) =
                (device.timeout.as_secs_f64(), printed.lines().skip(follows_command.into()).last().unwrap_or_default());
            Err(Error::execution(format!("no prompt within {seconds} s; the last line was {last:.200?}"))
                .hint("see `prompt`, `answers` and `timeout`; a command may have run"))
        })?;
        Ok(printed)
    }

    pub async fn close(self) {
        drop(self.channel);
        self.connection.close().await;
    }
}

fn without_echo<'p>(printed: &'p str, line: &str) -> &'p str {
    let rest =
        printed.split_once('\n').filter(|(first, _)| first.trim() == line.trim()).map_or(printed, |(_, rest)| rest);
    rest.trim_end()
}
