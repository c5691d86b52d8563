"""A tree of a package, files and a service, on booted hosts."""

from collections.abc import Iterator, Set

from benchmarks.figure import Figure, faster
from benchmarks.lab import started
from benchmarks.measure import race
from benchmarks.suite import Settings, Suite
from benchmarks.suites.states import applying
from benchmarks.system import note, salt_program

FIGURES = {"nginx": "a second, unchanged run of an nginx tree on 4 hosts, against salt-ssh"}
HOSTS, STATES = 4, 6

TREE = {
    "salt/nginx/init.sls": """\
nginx:
  pkg.installed: []
  service.running:
    - enable: true
    - reload: true
    - watch: [file: /etc/nginx/*]
/etc/nginx/sites-enabled/default:
  file.absent: [require: [pkg: nginx]]
/etc/nginx/sites-available/site:
  file.managed: [source: 'salt://nginx/site.jinja', template: jinja, require: [pkg: nginx]]
/etc/nginx/sites-enabled/site:
  file.symlink: [target: /etc/nginx/sites-available/site, require: [pkg: nginx]]
/srv/site/index.html:
  file.managed: [contents_pillar: greeting, makedirs: true]
""",
    "salt/nginx/site.jinja": "server { listen unix:/run/site.sock; server_name {{ grains.id }}; root /srv/site; }\n",
    "pillar/top.sls": "base: {'*': [site]}\n",
    "pillar/site.sls": "greeting: Hello\n",
}
# The hosts share this machine's network, so the package's own site must never listen.
NO_START_ON_INSTALL = "printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d"


def run(settings: Settings, _wanted: Set[str]) -> Iterator[Figure]:
    with started(settings.hosts(HOSTS), settings.port, "systemd") as lab:
        for path, text in TREE.items():
            (lab.folder / "srv" / path).parent.mkdir(exist_ok=True)
            (lab.folder / "srv" / path).write_text(text)
        for host in lab.hosts:
            lab.sh(host, NO_START_ON_INSTALL)
        note("Installing nginx")
        applying("natron", [settings.natron, "ssh"], lab, ("nginx", STATES), may_change=True).run()
        times = race([applying("natron", [settings.natron, "ssh"], lab, ("nginx", STATES))], settings.runs)
        times |= race([applying("salt-ssh", [salt_program("salt-ssh")], lab, ("nginx", STATES))], settings.slow_runs)
        yield faster(
            "server.nginx", f"nginx tree, {len(lab.hosts)} hosts", times["natron"], times["salt-ssh"], at_least=15
        )


SUITE = Suite(FIGURES, run)
