//! The same command lines through natron and real salt-ssh, with one config dir and the same hosts.

use std::sync::Mutex;
use std::{env, thread};

use fancy_regex::Regex;

use self::Case::{Alike, AnyOrder, Defect, Same};
use crate::support::{Kind, Lab, Output, Ports, Salt, Sandbox};

/// An exit status, and text that stdout contains; empty text means that stdout is empty.
type Answer = (i32, &'static str);

/// A command line, split as a shell would, and how the two programs' answers relate.
#[derive(Clone, Copy)]
enum Case {
    /// The same exit status and, but for pids and jids, the same bytes on stdout.
    Same(&'static str),
    /// The same, but hosts may finish in any order.
    AnyOrder(&'static str),
    /// Both give this answer, inside an explanation in their own words.
    Alike(&'static str, Answer),
    /// salt-ssh is wrong, or differs from a minion. Its answer is pinned too, so that the list stays true.
    Defect { line: &'static str, salt: Answer, ours: Answer },
}

impl Case {
    fn line(self) -> &'static str {
        match self {
            Self::Same(line) | Self::AnyOrder(line) | Self::Alike(line, _) | Self::Defect { line, .. } => line,
        }
    }

    fn holds(self, salt: &Output, ours: &Output) -> bool {
        let same_status = salt.status == ours.status;
        match self {
            Self::Same(_) => same_status && without_ids(&salt.stdout) == without_ids(&ours.stdout),
            Self::AnyOrder(_) => same_status && sorted_lines(&salt.stdout) == sorted_lines(&ours.stdout),
            Self::Alike(_, answer) => gives(salt, answer) && gives(ours, answer),
            Self::Defect { salt: wrong, ours: right, .. } => gives(salt, wrong) && gives(ours, right),
        }
    }
}

fn gives(output: &Output, (status, text): Answer) -> bool {
    output.status == status && if text.is_empty() { output.stdout.is_empty() } else { output.stdout.contains(text) }
}

fn without_ids(text: &str) -> String {
    let id = Regex::new(r#"([pj]id(?:["':\s]|\x1b\[[\d;]*m)+)\d+"#).unwrap();
    id.replace_all(text, "${1}ID").into_owned()
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().map(|line| line.trim_end_matches(',')).collect();
    lines.sort_unstable();
    lines
}

/// One user's machine for all lines, since Salt takes five seconds to build its thin.
struct Bench {
    salt: Salt,
    lab: Lab,
    sandbox: Sandbox,
    closed: Ports,
}

impl Bench {
    /// Host 1 is a stranger. Each lane has two hosts of its own, as salt-ssh cannot share one with itself.
    fn new(lanes: u16) -> Self {
        let (lab, sandbox) = (Lab::up(Kind::Debian, 1 + 2 * lanes), Sandbox::new());
        sandbox.trust(&lab.known_hosts().split_inclusive('\n').skip(1).collect::<String>());
        let no_dns = "enable_fqdns_grains: False";
        sandbox
            .master(&format!("{no_dns}\nssh_minion_opts: {{{no_dns}}}\nssh_list_nodegroups: {{pair: [web1, web2]}}"));
        sandbox.write("srv/salt/greet.sh", "#!/bin/sh\necho \"hello $1\"\necho aside >&2\n");
        let bench = Self { salt: Salt::reference(), lab, sandbox, closed: Ports::reserve(1) };
        for lane in 0..lanes {
            bench.sandbox.write(&format!("roster{lane}"), bench.roster(2 + 2 * lane, 3 + 2 * lane));
        }
        bench
    }

    fn roster(&self, first: u16, second: u16) -> String {
        let (lab, password) = (&self.lab, format!("passwd: {}", self.lab.password()));
        let extras = ["grains: {role: db, zones: [a, b]}", "set_path: /opt/bin:$PATH", "cmd_umask: 63"];
        let entries = [
            lab.entry("web1", first, &[]),
            lab.entry("web2", second, &extras),
            lab.entry("anyone", first, &["-user"]),
            lab.entry("sudoer", first, &["user: deploy", "sudo: true"]),
            lab.entry("password", first, &["user: ops", "-priv", &password]),
            lab.entry("asker", second, &["user: ops", "-priv", &password, "sudo: true", "tty: true"]),
            lab.entry("refused", first, &["user: ops"]),
            lab.entry("down", first, &[&format!("port: {}", self.closed.first())]),
            lab.entry("stranger", 1, &[]),
        ];
        entries.concat()
    }

    fn difference(&self, lane: u16, case: Case) -> Option<String> {
        let roster = format!("--roster-file={}", self.sandbox.text_path(&format!("roster{lane}")));
        let words = shlex::split(case.line()).unwrap();
        let args: Vec<_> = [&roster].into_iter().chain(&words).map(String::as_str).collect();
        // natron goes first, so that it never leans on what Salt has just set up.
        let (ours, salt) = (self.sandbox.ssh(&args).run(), self.salt.ssh(&self.sandbox, &args).run());
        (!case.holds(&salt, &ours)).then(|| format!("=== {}\n{salt}{ours}", case.line()))
    }
}

mod as_root {
    use super::*;

    #[test]
    fn every_line_gives_salts_answer() {
        let mut cases = [COMMANDS, ARGUMENTS, TESTS_AND_GRAINS, OUTPUTTERS, TARGETS_AND_RAW_SHELL, LOGINS].concat();
        let wanted = env::var("NATRON_LINES").unwrap_or_default();
        cases.retain(|case| case.line().contains(&wanted));
        // salt-ssh spends part of its time asleep, so one more lane than cores keeps them busy.
        let lanes = 1 + thread::available_parallelism().unwrap().get().min(5) as u16;
        let bench = Bench::new(lanes);
        // Alone, because Salt builds its thin and its key on first use.
        let (first, rest) = cases.split_first().expect("no line contains NATRON_LINES");
        let differences = Mutex::new(Vec::from_iter(bench.difference(0, *first)));
        let waiting = Mutex::new(rest.iter());
        let work = |lane| {
            let cases = std::iter::from_fn(|| waiting.lock().unwrap().next());
            cases
                .filter_map(|case| bench.difference(lane, *case))
                .for_each(|found| differences.lock().unwrap().push(found));
        };
        thread::scope(|scope| (0..lanes).for_each(|lane| drop(scope.spawn(move || work(lane)))));
        let differences = differences.into_inner().unwrap();
        assert!(differences.is_empty(), "{} of {} differ\n{}", differences.len(), cases.len(), differences.join("\n"));
    }
}

const COMMANDS: &[Case] = &[
    Same("web1 cmd.run 'echo out; echo err >&2; printf \"  \\n\\n\"'"),
    Same("web1 cmd.run 'echo failing; exit 3'"),
    Same(r#"web1 cmd.run 'printf "caf\303\251 \377"' --out=json"#),
    Same("web1 cmd.run 'pwd; umask; echo $0 $HOME $LC_CTYPE'"),
    Same("web1 cmd.run 'pwd; umask; echo $A; cat' cwd=/etc umask=027 env='{A: b}' stdin=fed"),
    Same("web1 cmd.run 'id -un; pwd; echo $HOME $USER' runas=deploy"),
    Same("web1 cmd.run 'echo $HOME | cat' python_shell=False"),
    Same("web1 cmd.run 'echo $0' shell=/bin/dash"),
    Same("web1 cmd.run 'exit 11'"),
    Same("web1 cmd.run_all 'echo out; echo err >&2; exit 3' --force-color"),
    Same("web1 cmd.run_all 'exit 3' success_retcodes=[3] --out=json"),
    Same("web1 cmd.run_all 'echo out; echo err >&2' redirect_stderr=True rstrip=False --out=json"),
    Same("web1 cmd.run_stdout 'echo out; echo err >&2'"),
    Same("web1 cmd.run_stderr 'echo out; echo err >&2'"),
    Same("web1 cmd.retcode 'exit 3'"),
    Same("web1 cmd.shell 'echo a b | wc -w'"),
    Same("web1 cmd.script salt://greet.sh args=world --out=yaml"),
    Same("web1 cmd.exec_code sh 'echo $((6 * 7))'"),
    Same("web1 cmd.which sh"),
    Same("web1 cmd.has_exec no-such-program"),
    Same("web1 no.such --out=json"),
    Alike("web1 cmd.run", (20, "Passed invalid arguments")),
    Alike("web1 cmd.run pwd cwd=/no/such", (20, "/no/such")),
    Defect { line: "web1 cmd.run true", salt: (20, "True: command not found"), ours: (0, "web1:") },
    Defect { line: "web1 cmd.run 'sleep 20' timeout=1", salt: (0, "Timed out"), ours: (20, "Timed out") },
    Defect { line: "web1 cmd.run 'echo sure? \\(yes/no\\)'", salt: (20, "web1"), ours: (0, "sure? (yes/no)") },
];

const ARGUMENTS: &[Case] = &[
    Same("web1 test.arg_clean yes on true True no None null '~' --out=json"),
    Same("web1 test.arg_clean 0755 007 0x1f 12:30 1.10 1.0e+3 1e3 089 1_000 2024-01-02 --out=json"),
    Same("web1 test.arg_clean 'a: b' '#c' 'a #c' '|' '*' '{oops' '' f==g 'x y=z' --out=json"),
    Same(r#"web1 test.arg_clean '"5"' "'yes'" '{a: 1}' '{"k": "v"}' '[1, b]' --out=json"#),
    Same("web1 test.arg_clean a=b c=0644 d=yes e=[1,2] g= i.j=1 k-l=2 'm={a: [1, {b: no}]}' n=a=b --out=json"),
    Same("web1 test.arg_clean n=0755 m=0755 --no-parse=n --out=json"),
    Same("--out=json -- web1 test.arg_clean -x -5"),
    Same("web1 --no-such-option test.ping"),
    Defect { line: "web1", salt: (64, "Usage"), ours: (64, "") },
];

const TESTS_AND_GRAINS: &[Case] = &[
    Same("web1 test.false"),
    Same("web1 test.echo 'two  words'"),
    Same("web1 test.retcode 42"),
    Same("web1 grains.item os os_family osrelease osmajorrelease oscodename osfinger osarch osrelease_info"),
    Same("web1 grains.item id host nodename kernel kernelrelease cpuarch num_cpus mem_total username uid"),
    Same("web1 grains.get no:such fallback"),
    Same("web2 grains.get zones"),
    Same("web2 grains.item role zones --out=json --no-color"),
    // Unlike a minion, salt-ssh leaves a missing grain out.
    Defect {
        line: "web1 grains.item nothing --out=raw --no-color",
        salt: (0, "{'web1': {}}"),
        ours: (0, "{'nothing': ''}"),
    },
    Same("web1 test.arg 1 a=b --no-color"),
    Same("web1 grains.has_value os"),
];

/// Every type of value, and strings that some outputter must quote, escape or fold. `-r` is the quickest way there.
macro_rules! shapes {
    ($options:literal) => {
        Same(concat!(
            r#"-r web1 'printf %s '\''[1, 2.5, null, true, [], {}, ["a", ["b"]], {"z": 1, "a": {"b": ["c"]}}, "#,
            r#""", "yes", "007", "a: b", "two\nlines", "caf\u00e9 \ud83d\ude00", "it\u0027s", " pad "]'\' "#,
            $options
        ))
    };
}

const OUTPUTTERS: &[Case] = &[
    shapes!(""),
    shapes!("--static --force-color --out-indent=2"),
    shapes!("--out=json"),
    shapes!("--out=json --static --out-indent=2"),
    shapes!("--out=json --out-indent=-1"),
    shapes!("--out=yaml"),
    shapes!("--out=yaml --static --out-indent=4"),
    shapes!("--out=yaml --out-indent=-1"),
    shapes!("--out=raw"),
    shapes!("--out=pprint"),
    Same("web1 cmd.run 'seq 3' --out=txt --static"),
    Same("-r web1 'seq 3' --no-color --out-file=/dev/stdout"),
    Defect { line: "-r web1 'echo hello' --out=quiet", salt: (0, "hello"), ours: (0, "") },
];

const TARGETS_AND_RAW_SHELL: &[Case] = &[
    AnyOrder("'web*' test.ping --static"),
    AnyOrder("-r 'web[12]' hostname --out=json --static"),
    AnyOrder("-r -E 'w.b\\d' hostname --out=txt"),
    AnyOrder("-r -L web1,web2 hostname --out=json --out-indent=-1"),
    AnyOrder("-r -N pair hostname --out=raw"),
    AnyOrder("-r -L 'web1 down' hostname --out=txt"),
    Same("-r web1 'echo out; echo err >&2' --out=json"),
    Same("-r web1 'echo out; exit 3'"),
    Same("-r web1 echo several 'words;' echo again"),
    Defect { line: r"-r web1 'printf a\\377b'", salt: (20, "web1"), ours: (0, "a\u{fffd}b") },
    Defect { line: r#"-r web1 'echo "{\"local\": 5}"' --out=txt"#, salt: (20, "web1: 5"), ours: (0, "stdout") },
    Same("-H --no-color"),
    Same("-r web1 hostname --verbose --jid=20240102030405060708 --no-color"),
    // A host that cannot be asked for its grains might match, so it counts as failed.
    Defect { line: "-G role:db test.ping --no-color", salt: (0, ""), ours: (20, "web2:\n    True") },
    Defect { line: "'nothing*' test.ping", salt: (0, ""), ours: (2, "") },
];

const LOGINS: &[Case] = &[
    Same("sudoer cmd.run 'id -un; echo $SUDO_USER'"),
    Same("password cmd.run 'id -un'"),
    Same("asker cmd.run 'id -un'"),
    Same("web2 cmd.run 'umask; echo ${PATH%%:*}'"),
    Same("anyone -r 'id -un' --user=deploy"),
    Alike("stranger test.ping", (20, "SHA256:")),
    Alike("stranger -r 'echo in' --no-host-keys --out=txt", (0, "'stdout': 'in\\n'")),
    Same("down test.ping --out=json"),
    Defect { line: "refused test.ping", salt: (1, "deploy"), ours: (20, "Permission denied") },
];
