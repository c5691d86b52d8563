# shellcheck shell=sh
# What the .deb and the .rpm do at an install, an upgrade and a removal. A fault of systemd's fails none of them.

has_systemd() { [ -d /run/systemd/system ]; }

# A unit in /etc or /usr/local, such as bootstrap's natron-minion, runs another program.
packaged_units() {
  systemctl list-units --all --plain --no-legend 'natron-*.service' | while read -r unit _; do
    case $(systemctl show --property FragmentPath "$unit") in
      FragmentPath=/lib/* | FragmentPath=/usr/lib/*) echo "$unit" ;;
    esac
  done
}

reload_units() {
  has_systemd || return 0
  systemctl daemon-reload || true
}

restart_running_daemons() {
  has_systemd || return 0
  for unit in $(packaged_units); do systemctl try-restart "$unit" || true; done
}

disable_daemons() {
  has_systemd || return 0
  for unit in $(packaged_units); do systemctl disable --now "$unit" || true; done
}
