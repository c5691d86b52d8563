#!/bin/sh
# In place of Salt's bootstrap script, for Vagrant's Salt provisioner. It downloads nothing: natron must be on the
# guest already, in /tmp, in /vagrant or on the PATH.
set -eu

given=/tmp seeds='' roles=minion starts=yes minion_json='' master_json='' master='' id=''
while getopts c:k:j:J:A:i:x:FCMSNXPUDv option; do
  case $option in
    c) given=$OPTARG takes_files=yes ;;
    k) seeds=$OPTARG ;;
    j) minion_json=$OPTARG ;;
    J) master_json=$OPTARG ;;
    A) master=$OPTARG ;;
    i) id=$OPTARG ;;
    M) roles="master $roles" ;;
    S) roles="$roles syndic" ;;
    N) roles=$(echo "$roles" | sed s/minion//) ;;
    X) starts=no ;;
    # These say how to get Salt and Python, or that files may be replaced.
    x | F | C | P | U | D | v) ;;
    *) exit 64 ;;
  esac
done

natron=/usr/local/bin/natron
for found in "$given/natron" /vagrant/natron "$(command -v natron || true)" ''; do
  [ ! -f "$found" ] || break
done
[ -n "$found" ] || { echo "There is no natron on the guest; upload it to $given/natron first" >&2; exit 1; }
cmp -s "$found" $natron || install -D "$found" $natron
$natron links --master /usr/local/bin >/dev/null

umask 077
take() { # NAME FOLDER
  [ -z "${takes_files:-}" ] || [ ! -f "$given/$1" ] || { install -D -m 600 "$given/$1" "$2/$1" && rm "$given/$1"; }
}
install -d -m 755 /etc/salt /etc/salt/minion.d
for name in minion master grains; do take $name /etc/salt; done
for role in minion master; do
  take $role.pem /etc/salt/pki/$role
  take $role.pub /etc/salt/pki/$role
done
[ -z "$minion_json" ] || printf '%s\n' "$minion_json" >/etc/salt/minion
[ -z "$master_json" ] || printf '%s\n' "$master_json" >/etc/salt/master
[ -z "$master" ] || printf 'master: %s\n' "$master" >/etc/salt/minion.d/99-master-address.conf
[ -z "$id" ] || printf '%s\n' "$id" >/etc/salt/minion_id
for key in ${seeds:+"$seeds"/*}; do
  install -D -m 644 "$key" "/etc/salt/pki/master/minions/${key##*/}"
done
umask 022

has_master() {
  ! grep -qsE "^[^#]*file_client[\"': ]+local" /etc/salt/minion /etc/salt/minion.d/*.conf || return 1
  [ "$($natron call --local --out=txt config.get master)" != 'local: salt' ] || getent hosts salt >/dev/null
}

start() { # ROLE
  if [ -d /run/systemd/system ]; then
    printf '%s\n' '[Unit]' After=network.target '[Service]' Type=notify "ExecStart=$natron $1" Restart=on-failure \
      KillMode=process '[Install]' WantedBy=multi-user.target >"/etc/systemd/system/salt-$1.service"
    systemctl daemon-reload
    systemctl --quiet enable "salt-$1"
    systemctl restart "salt-$1"
    return
  fi
  pid_file=/run/salt-$1.pid
  if [ -s "$pid_file" ] && grep -qs natron "/proc/$(cat "$pid_file")/comm"; then
    kill "$(cat "$pid_file")"
    while [ -s "$pid_file" ]; do sleep 1; done
  fi
  $natron "$1" -d --pid-file "$pid_file"
}

[ $starts = yes ] || exit 0
for role in $roles; do
  [ "$role" != minion ] || has_master || continue
  start "$role"
  [ "$role" != minion ] || awaited=/var/cache/salt/minion/natron/status.json
done
# Vagrant gives the minion a job at once, which it would miss.
for _ in $(seq "$([ -n "${awaited:-}" ] && echo 30 || echo 0)"); do
  ! grep -qsE '"(connected|pending|rejected|refused)"' "$awaited" || break
  sleep 1
done
