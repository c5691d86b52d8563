"""Ten times the states of any module must take at most twelve times the CPU time and memory, on a real host."""

import json
import shlex
from collections.abc import Iterator, Set
from dataclasses import dataclass

from benchmarks.figure import Figure
from benchmarks.lab import Lab, started
from benchmarks.suite import Settings, Suite
from benchmarks.suites.growth import GROWTH, each
from benchmarks.system import TOOLS, BenchError, output_of

FEW = 20
PACKAGES = "acl debconf-utils git iptables locales nftables python3-venv time"
NETWORK_PACKAGES = (
    "bind9-dnsutils dnsmasq-base firewalld ifupdown ipset netbase policycoreutils-python-utils "
    "selinux-policy-default time"
)
KEY = "AAAAC3NzaC1lZDI1NTE5AAAAI{{ '%043d' | format(n) }}"
MINION = "mkdir -p /etc/salt/minion.d; echo 'master: 127.0.0.1' >/etc/salt/minion.d/a.conf; $NATRON minion -d"
ADDRESS = "10.0.{{ n // 250 }}.{{ n % 250 + 1 }}"


@dataclass(frozen=True)
class Tree:
    state: str
    """A function and its arguments, in which `n` is the state's number."""
    setup: str = ""
    kind: str = "isolated"
    packages: str = PACKAGES
    few: int = FEW
    """Less where each state starts a slow program."""


def of_apache(state: str) -> Tree:
    return Tree(state, "mkdir -p /run/lock", packages="apache2 time")


def of_postgres(state: str) -> Tree:
    start = "install -d -o postgres /run/postgresql; pg_conftool 15 main set fsync off; pg_ctlcluster 15 main start"
    return Tree(state, start + " >/dev/null 2>&1", packages="postgresql time", few=5)


def of_rabbitmq(state: str) -> Tree:
    wait = "for _ in $(seq 60); do rabbitmqctl -q await_startup && break; sleep 1; done"
    return Tree(state, f"(rabbitmq-server -detached; {wait}) >/dev/null 2>&1", packages="rabbitmq-server time", few=2)


def of_server(state: str, setup: str = "", kind: str = "isolated") -> Tree:
    return Tree(state, setup, kind, SERVERS, few=5)


def of_docker(state: str) -> Tree:
    return of_server(state, (TOOLS.parent / "tests/it/hosts/podman.sh").read_text(), "debian")


def of_mysql(state: str) -> Tree:
    start = "install -d -o mysql /run/mysqld; setsid mariadbd --user=mysql --skip-networking >/dev/null 2>&1 &"
    return of_server(state, start + " until mariadb -e 'CREATE USER u' 2>/dev/null; do sleep 0.1; done")


SERVERS = "apache2-utils at augeas-tools busybox-static crun gnupg mariadb-server podman rsync supervisor time"
CERTIFICATE = """mkdir -p /etc/letsencrypt/live/a; openssl req -x509 -newkey ed25519 -nodes -subj /CN=a \\
    -keyout /etc/letsencrypt/live/a/privkey.pem \\
    -addext subjectAltName=DNS:a -out /etc/letsencrypt/live/a/cert.pem 2>/dev/null"""
TREES = {
    "acme": Tree("acme.cert: [name: a]", CERTIFICATE),
    "at": of_server("at.absent: [tag: t{{ n }}]"),
    "augeas": of_server("augeas.change: [context: /files/srv/a, lens: Shellvars.lns, changes: [set K{{ n }} v]]"),
    "beacon": Tree("beacon.absent: [name: b{{ n }}]", MINION),
    "disk": Tree("disk.status: [name: /, maximum: 100]"),
    "docker_container": of_docker("docker_container.absent: [name: c{{ n }}]"),
    "docker_image": of_docker("docker_image.present: [name: tiny]"),
    "docker_network": of_docker("docker_network.present: [name: n{{ n }}]"),
    "docker_volume": of_docker("docker_volume.present: [name: v{{ n }}]"),
    "gpg": of_server("gpg.absent: [name: k{{ n }}]"),
    "keyboard": Tree("keyboard.system: [name: us]", "touch /etc/default/keyboard"),
    "logrotate": Tree("logrotate.set: [key: /l{{ n }}, value: rotate, setting: 1, conf_file: /srv/l]", "touch l"),
    "loop": Tree("loop.until_no_eval: [name: test.ping, expected: true]"),
    "mysql_database": of_mysql("mysql_database.present: [name: d{{ n }}]"),
    "mysql_grants": of_mysql("mysql_grants.present: [grant: select, database: d{{ n }}.*, user: u, host: '%']"),
    "mysql_query": of_mysql("mysql_query.run: [database: mysql, query: SELECT 1]"),
    "mysql_user": of_mysql("mysql_user.present: [name: u{{ n }}, password: word]"),
    "process": Tree("process.absent: [name: nothing-{{ n }}]"),
    "rsync": of_server("rsync.synchronized: [name: /srv/r{{ n }}, source: /etc/skel/, prepare: true]"),
    "ssh_pki": Tree("ssh_pki.private_key_managed: [name: /srv/k{{ n }}, algo: ed25519]"),
    "status": Tree("status.loadavg: [name: 1-min]"),
    "supervisord": of_server("supervisord.dead: [name: p{{ n }}]", "supervisord -c /etc/supervisor/supervisord.conf"),
    "sysfs": Tree("sysfs.present: [name: class/net/lo/type, value: 772]"),
    "tls": Tree("tls.valid_certificate: [name: /etc/letsencrypt/live/a/cert.pem]", CERTIFICATE),
    "webutil": of_server("webutil.user_exists: [name: u{{ n }}, password: word, htpasswd_file: /srv/users]"),
    "x509": Tree("x509.private_key_managed: [name: /srv/k{{ n }}, algo: ec]"),
    "acl": Tree(
        "acl.present: [name: /srv/f{{ n }}, acl_type: user, acl_name: ops, perms: r]", "touch $(seq -f f%g 0 200)"
    ),
    "alias": Tree("alias.present: [name: a{{ n }}, target: root]"),
    "alternatives": Tree("alternatives.install: [name: a{{ n }}, link: /srv/a{{ n }}, path: /bin/sh, priority: 1]"),
    "apache": of_apache("apache.configfile: [name: /srv/c{{ n }}, config: [Listen: '80']]"),
    "apache_conf": of_apache("apache_conf.disabled: [name: c{{ n }}]"),
    "apache_module": of_apache("apache_module.enabled: [name: rewrite]"),
    "apache_site": of_apache("apache_site.disabled: [name: s{{ n }}]"),
    "archive": Tree("archive.extracted: [name: /srv/x{{ n }}, source: /srv/a.tar]", "tar cf a.tar -C / etc/skel"),
    "blockdev": Tree("blockdev.formatted: [name: /srv/image]", "truncate -s 16M image"),
    "cmd": Tree("cmd.run: [name: 'true']"),
    "cron": Tree("cron.present: [name: job {{ n }}]"),
    "debconf": Tree("debconf.set: [name: p, data: {p/q{{ n }}: {type: string, value: a}}]"),
    "environ": Tree("environ.setenv: [name: V{{ n }}, value: a]"),
    "event": Tree("event.wait: [name: e{{ n }}]"),
    "file": Tree(
        "file.replace: [name: /srv/conf, pattern: '^k{{ n }}=.*', repl: k{{ n }}=1, append_if_not_found: true]",
        "touch conf",
    ),
    "firewalld": Tree(
        "firewalld.present: [name: dmz, ports: [{{ 1000 + 2 * n }}/tcp]]",
        "mkdir -p /run/dbus; (dbus-daemon --system; firewalld; sleep 5) >/dev/null 2>&1",
        packages=NETWORK_PACKAGES,
        few=2,
    ),
    "gem": Tree("gem.removed: [name: g{{ n }}]", packages="npm ruby time", few=2),
    "git": Tree("git.config_set: [name: a.k{{ n }}, value: v, repo: /srv/repo]", "git init -q repo"),
    "grains": Tree("grains.present: [name: g{{ n }}, value: a]"),
    "group": Tree("group.present: [name: g{{ n }}]"),
    "host": Tree("host.present: [name: h{{ n }}, ip: " + ADDRESS + "]"),
    "http": Tree("http.query: [name: 'http://127.0.0.1:9/{{ n }}', status: 0]"),
    "ini": Tree("ini.options_present: [name: /srv/a.ini, sections: {s{{ n }}: {k: v}}]", "touch a.ini"),
    "ipset": Tree(
        "ipset.present: [set_name: s, entry: " + ADDRESS + "]", "ipset create s hash:ip", packages=NETWORK_PACKAGES
    ),
    "iptables": Tree("iptables.append: [chain: FORWARD, jump: DROP, source: " + ADDRESS + "]"),
    # A lab host has no kernel of its own to ask.
    "kmod": Tree("kmod.absent: [name: m{{ n }}]", "ln -s /bin/true /usr/local/bin/lsmod"),
    "locale": Tree("locale.present: [name: C.UTF-8]"),
    # Nor has it devices.
    "lvm": Tree("lvm.lv_absent: [name: v{{ n }}, vgname: g]", "ln -s /bin/true /usr/local/bin/lvdisplay"),
    "module": Tree("module.run: [name: test.ping]"),
    "mount": Tree("mount.mounted: [name: /mnt/m{{ n }}, device: tmpfs, fstype: tmpfs, mkmnt: true]"),
    "network": Tree("network.managed: [name: e{{ n }}, proto: dhcp, noifupdown: true]", "mkdir -p /etc/network"),
    "nftables": Tree(
        "nftables.append: [table: t, chain: c, jump: drop, source: " + ADDRESS + "]", "nft 'add table t; add chain t c'"
    ),
    "npm": Tree("npm.removed: [name: p{{ n }}]", packages="npm ruby time", few=2),
    "pip": Tree("pip.removed: [name: p{{ n }}, bin_env: /srv/env]", "python3 -m venv env"),
    "pkg": Tree("pkg.installed: [name: bash]"),
    "pkgrepo": Tree("pkgrepo.managed: [name: 'deb file:/srv/r{{ n }} s main', refresh: false]"),
    "postgres_cluster": of_postgres("postgres_cluster.absent: [name: c{{ n }}, version: 15]"),
    "postgres_database": of_postgres("postgres_database.present: [name: d{{ n }}]"),
    "postgres_extension": of_postgres("postgres_extension.present: [name: citext]"),
    "postgres_group": of_postgres("postgres_group.present: [name: g{{ n }}]"),
    "postgres_initdb": Tree(
        "postgres_initdb.present: [name: /srv]", "touch PG_VERSION postgresql.conf", packages="postgresql time"
    ),
    "postgres_language": of_postgres("postgres_language.present: [name: plpgsql, maintenance_db: postgres]"),
    "postgres_privileges": of_postgres(
        "postgres_privileges.absent: [name: u{{ n }}, object_name: postgres, object_type: database, privileges: [ALL]]"
    ),
    "postgres_schema": of_postgres("postgres_schema.present: [name: s{{ n }}, dbname: postgres]"),
    "postgres_tablespace": of_postgres("postgres_tablespace.absent: [name: t{{ n }}]"),
    "postgres_user": of_postgres("postgres_user.present: [name: u{{ n }}, password: word]"),
    "saltutil": Tree("saltutil.sync_all: []"),
    "schedule": Tree("schedule.absent: [name: j{{ n }}, offline: true]"),
    "rabbitmq_cluster": of_rabbitmq("rabbitmq_cluster.joined: [host: {{ grains.nodename }}]"),
    "rabbitmq_plugin": of_rabbitmq("rabbitmq_plugin.disabled: [name: p{{ n }}]"),
    "rabbitmq_policy": of_rabbitmq("rabbitmq_policy.present: [name: p{{ n }}, pattern: a, definition: {expires: 9}]"),
    "rabbitmq_upstream": of_rabbitmq("rabbitmq_upstream.absent: [name: u{{ n }}]"),
    "rabbitmq_user": of_rabbitmq("rabbitmq_user.present: [name: u{{ n }}, password: a]"),
    "rabbitmq_vhost": of_rabbitmq("rabbitmq_vhost.present: [name: v{{ n }}]"),
    "selinux": Tree(
        "selinux.fcontext_policy_present: [name: /srv/f{{ n }}, sel_type: var_t]", packages=NETWORK_PACKAGES, few=2
    ),
    "service": Tree("service.running: [name: cron, enable: true]", kind="systemd"),
    "ssh_auth": Tree("ssh_auth.present: [user: ops, enc: ssh-ed25519, name: " + KEY + "]"),
    "ssh_known_hosts": Tree("ssh_known_hosts.present: [name: h{{ n }}, enc: ssh-ed25519, key: " + KEY + "]"),
    "sysctl": Tree("sysctl.present: [name: net.ipv4.ip_default_ttl, value: 70]"),
    "test": Tree("test.succeed_with_changes: []"),
    "timezone": Tree("timezone.system: [name: Etc/UTC]"),
    "user": Tree("user.present: [name: u{{ n }}, createhome: false]"),
    "virtualenv": Tree("virtualenv.managed: [name: /srv/env]", "python3 -m venv env"),
}


def usage(settings: Settings, lab: Lab, tree: Tree, count: int) -> dict[str, float]:
    """The CPU seconds and peak megabytes of a run on a host that is as the states want it."""
    sls = each("s{{ n }}: { " + tree.state + " }").replace("COUNT", str(count))
    call = f"{settings.natron} call --local --state-output=terse state.apply main"
    # GNU time counts only hundredths of a second, and bash knows nothing of memory.
    measured = f"/usr/bin/time --format=%M --output=/srv/memory {call} >&3 2>&3"
    timed = f"""printf '%s ' $(bash -c 'TIMEFORMAT="%3U %3S"; time {measured}' 2>&1); cat /srv/memory"""
    script = f"""mkdir -p /etc/salt /srv/salt; printf 'id: bench\\nenable_fqdns_grains: false' >/etc/salt/minion
        printf %s {shlex.quote(sls)} >/srv/salt/main.sls; exec 3>/srv/report
        {call} >&3 || {{ head -n 20 /srv/report >&2; exit 1; }}; {timed}; {timed}"""
    runs = [[float(word) for word in line.split()] for line in lab.sh(lab.hosts[0], script).splitlines()]
    return {"time": min(user + system for user, system, _ in runs), "memory": runs[0][2] / 1e3}


def require_every_module(settings: Settings) -> None:
    listed = output_of([settings.natron, "call", "--local", "--out=json", "sys.list_state_modules"])
    # The orchestration suite measures `salt`.
    if missing := set(json.loads(listed)["local"]) - {*TREES, "salt"}:
        raise BenchError(f"add a tree for {', '.join(sorted(missing))}")


def run(settings: Settings, wanted: Set[str]) -> Iterator[Figure]:
    require_every_module(settings)
    for name, tree in TREES.items():
        with started(1, settings.port, tree.kind, tree.packages, settings.natron.parent) as lab:
            lab.sh(lab.hosts[0], f"cd /srv; NATRON={settings.natron}; {tree.setup}")
            low, high = (usage(settings, lab, tree, count) for count in [tree.few, 10 * tree.few])
        for figure in sorted(wanted):
            ours, peer = (f"{amount[figure]:.3g} {'s' if figure == 'time' else 'MB'}" for amount in [high, low])
            ratio = high[figure] / low[figure]
            yield Figure(f"module_growth.{figure}", name, ours, peer, f"{ratio:.1f}x", f"<= {GROWTH}x", ratio <= GROWTH)


FIGURES = {
    "time": f"each state module with nothing to do, {10 * FEW} states against {FEW}, in CPU time",
    "memory": "the same, in peak resident memory",
}
SUITE = Suite(FIGURES, run)
