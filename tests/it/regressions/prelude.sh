# shellcheck shell=sh
# What every case starts with: a scratch folder `$d` that is a masterless minion's, and these helpers.
set -u
d=$(mktemp -d)
chmod 755 "$d"
cd "$d" || exit
mkdir conf salt pillar
printf 'id: case\nroot_dir: %s/root\ncachedir: %s/cache\nenable_fqdns_grains: False\n' "$d" "$d" >conf/minion
rc=0

# Leaves the output in `out`, and the exit status in `$rc`.
call() {
  rc=0
  $CALL -c "$d/conf" --file-root="$d/salt" --pillar-root="$d/pillar" --retcode-passthrough --out=json "$@" >out 2>err || rc=$?
}
# Writes the SLS file that `go` applies; `@` stands for the scratch folder.
sls() { sed "s|@|$d|g" >salt/s.sls; }
go() { call state.apply s; }
results() { grep -o '"result": [a-z]*' out | cut -d' ' -f2 | sort -u | xargs; }
red() { results | grep -q false; }
wrong() { echo "$* (exit status $rc)"; grep -sh '"comment"' out; cat err; exit 1; }
show() { sed -n 'l 0' "$1" | tr '\n' ' '; }
is() { printf %b "$2" | cmp -s - "$1" || wrong "$1 is: $(show "$1")"; }
settles() { go; cp f f1; go; cmp -s f f1 || wrong "second run: $(show f1) => $(show f)"; }

# The unit `$u` copies `cfg` to `served` when it starts, and dies if that says "bad".
a_service() {
  u=c$$
  echo old >cfg
  printf '[Service]\nExecStart=/bin/sh -c "%s"\n[Install]\nWantedBy=multi-user.target\n' \
    "grep -qv bad $d/cfg || exit 1; cp $d/cfg $d/served; exec sleep 999" >"/etc/systemd/system/$u.service"
  systemctl daemon-reload
  trap 'systemctl stop "$u"' EXIT
}

# `ci REPOSITORY FILE TEXT` commits; `up` has one commit.
ci() { (cd "$1" && echo "$3" >"$2" && git add -f "$2" && git commit -qm "$3"); }
a_repository() {
  export HOME=/root
  git config --global user.name a
  git config --global user.email a@example.test
  git init -qb main up
  ci up f one
}

# `deb NAME VERSION [FIELDS]` adds a package to the repository that `pub` makes apt's only one.
deb() {
  mkdir -p "p/$1$2/DEBIAN" repo
  printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: x\n%b' "$1" "$2" "${3:-}" >"p/$1$2/DEBIAN/control"
  dpkg-deb -b "p/$1$2" "repo/$1_$2.deb" >/dev/null
  cat "p/$1$2/DEBIAN/control" >>repo/Packages
  printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$1_$2.deb" "$(wc -c <"repo/$1_$2.deb")" \
    "$(sha256sum <"repo/$1_$2.deb" | cut -c-64)" >>repo/Packages
}
pub() {
  : >/etc/apt/sources.list
  rm -f /etc/apt/sources.list.d/*
  echo "deb [trusted=yes] file:$d/repo ./" >/etc/apt/sources.list.d/t.list
  apt-get -qq update
}
has() { dpkg -s "$1" 2>/dev/null | grep -q 'ok installed'; }
