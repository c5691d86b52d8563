//! `natron shell`: an interactive login on one host of the roster.

use std::io::{self, IsTerminal, Read};
use std::sync::{Arc, OnceLock};

use clap::{Arg, ArgMatches, Command};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::{evidence, exit_status_of, flags, hosts, prompt, screen, signals, ssh};
use crate::base::config::{Role, Settings};
use crate::base::{Context, Error, Result, job};
use crate::controller::{self, Console, Frontend, Job, Pace, Progress, Run, Typed, Work};
use crate::roster::Roster;
use crate::ssh::Terminal;

/// As ssh has it, for a login that fails.
const EXIT_NO_LOGIN: u8 = 255;
const QUIT_KEYS: [u8; 3] = *b"\r~.";

pub fn define() -> Command {
    Command::new("shell")
        .about("Open a login on a host, with the roster's user, key, jump host and sudo")
        .after_help("Enter, then ~ and . gives up a connection that hangs.")
        .arg(Arg::new("HOST").required(true).help("One host of the roster"))
        .args(hosts::roster_flags())
        .args(hosts::login_flags())
        .args(evidence::flags().into_iter().filter(|flag| flag.get_id() != super::page::KEY))
        .args(flags::configuration())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let mut settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    evidence::refuse(&[evidence::DRY_RUN], "natron shell", &settings)?;
    if !io::stdin().is_terminal() {
        return Err(
            Error::usage("natron shell needs a terminal").hint("for a command, use: natron ssh HOST -r COMMAND")
        );
    }
    // It is for jobs, and a person may take longer.
    settings.set("ssh_deadline", "0");
    prompt::gather_passwords(&mut settings)?;
    ssh::block_on(log_in(matches.get_one::<String>("HOST").map_or("", String::as_str), &settings))
}

async fn log_in(host: &str, settings: &Settings) -> Result<u8> {
    let (console, roster) = (Arc::new(OwnTerminal::default()), Roster::load(settings)?);
    let job = Job {
        target: host.into(),
        target_type: "glob".into(),
        jid: job::new_jid(),
        work: Work::Shell(console.clone()),
    };
    controller::admit(&job.work, settings.refusals())?;
    let mut run = Run::prepare(job, &roster, settings, |_| Ok(Frontend::new(hosts::client(settings)?.into())))?;
    match run.hosts.len() {
        0 => return Err(hosts::no_match(&run.plan.target, &roster)),
        1 => {}
        count => return Err(Error::usage(format!("'{host}' means {count} hosts")).hint("name one")),
    }
    let (stopped_by, mut ended) = (signals::forward_to(run.interrupt())?, None);
    let begun = run.begin(settings).map(drop);
    if begun.is_ok() {
        run.execute(Pace::default(), None, |it| {
            if let Progress::Finished(result) = it {
                ended = Some(result)
            }
        })
        .await;
    }
    console.restore();
    let outcome = begun.map(|()| {
        ended.iter().flat_map(|it| &it.error).for_each(|error| screen::say(&format!("error: {host}: {error}")));
        let own = ended.and_then(|result| u8::try_from(result.retcode?).ok());
        stopped_by.get().copied().or(own).unwrap_or(EXIT_NO_LOGIN)
    });
    run.end(outcome.as_ref().map_or_else(exit_status_of, |status| *status)).and(outcome)
}

#[derive(Default)]
struct OwnTerminal {
    modes_before: OnceLock<Termios>,
}

impl OwnTerminal {
    fn restore(&self) {
        self.modes_before.get().inspect(|modes| _ = termios::tcsetattr(io::stdin(), OptionalActions::Drain, modes));
    }
}

impl Console for OwnTerminal {
    fn terminal(&self) -> Terminal {
        let size = termios::tcgetwinsize(io::stdin()).map_or((80, 24), |size| (size.ws_col, size.ws_row));
        Terminal { name: std::env::var("TERM").unwrap_or_else(|_| "dumb".into()), size, echoes: true }
    }

    fn attach(&self) -> Result<Receiver<Typed>> {
        let doing = || "cannot take over the terminal";
        let mut resizes = signal(SignalKind::window_change()).context(doing)?;
        let mut modes = termios::tcgetattr(io::stdin()).context(doing)?;
        self.modes_before.get_or_init(|| modes.clone());
        modes.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Drain, &modes).context(doing)?;
        let (keys, typed) = mpsc::channel(16);
        let sizes = keys.clone();
        // The first makes up for one during the login.
        tokio::spawn(
            async move { while sizes.send(Typed::Resized).await.is_ok() && resizes.recv().await.is_some() {} },
        );
        std::thread::Builder::new().spawn(move || read_keys(&keys)).context(doing)?;
        Ok(typed)
    }

    fn show(&self, bytes: &[u8]) {
        let _ = screen::print(bytes);
    }
}

fn read_keys(typed: &Sender<Typed>) {
    let (mut buffer, mut last) = ([0; 4096], [0, 0, b'\r']);
    while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
        let quits = buffer[..length].iter().any(|key| {
            last = [last[1], last[2], *key];
            last == QUIT_KEYS
        });
        if quits || typed.blocking_send(Typed::Keys(buffer[..length].to_vec().into())).is_err() {
            break;
        }
    }
    let _ = typed.blocking_send(Typed::Quit);
}
