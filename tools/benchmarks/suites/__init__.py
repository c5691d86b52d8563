"""Every suite, by the name that selects it."""

from benchmarks.suite import Suite
from benchmarks.suites import bootstrap, ssh

SUITES: dict[str, Suite] = {"ssh": ssh.SUITE, "bootstrap": bootstrap.SUITE}
