# shellcheck shell=bash disable=SC2034
# What the scripts in this folder share. Sourced, not run.

TOOLS=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
SALT_VERSION=3008.4
SALT_LTS_VERSION=3006.28
# Debian packages, each as PACKAGE:FILE, where FILE is a program or library that shows it is there.
LAB_TOOLS=(debootstrap:debootstrap systemd-container:systemd-nspawn busybox-static:busybox dropbear-bin:dropbear
  openssh-client:ssh-keygen openssl:openssl procps:pgrep socat:socat iproute2:ip)
TEST_TOOLS=(openssh-server:sshd openssh-client:ssh dropbear-bin:dropbear putty-tools:puttygen gnupg:gpg openssl:openssl
  iproute2:ip libnss-wrapper:libnss_wrapper.so xz-utils:xz git:git chromium:chromium vagrant:vagrant)
PATH=$PATH:/usr/sbin:/sbin

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# A script's opening comment is its help.
show_usage() { sed -n '2,/^set /s/^# \?//p' "$TOOLS/${0##*/}"; }

lab_home() {
  if ((EUID == 0)); then
    echo "${LAB_HOME:-/var/tmp/natron-lab}"
  else
    echo "${LAB_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/natron-lab}"
  fi
}

# Runs a command or function while no other caller holds the same lock file.
locked() ( # FILE COMMAND...
  mkdir -p "$(dirname "$1")"
  exec 9>"$1"
  flock 9
  # A daemon that the command starts must not keep the lock.
  ("${@:2}") 9>&-
)

missing_packages() { # PACKAGE:FILE...
  local entry
  for entry; do
    case ${entry#*:} in
      *.so) [[ -z $(LD_PRELOAD=${entry#*:} env true 2>&1) ]] ;;
      *) command -v "${entry#*:}" >/dev/null ;;
    esac || echo "${entry%:*}"
  done
}

apt_install() { # PACKAGE:FILE...
  local packages
  mapfile -t packages < <(missing_packages "$@")
  ((${#packages[@]})) || return 0
  if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
    die "install these first (Debian's names): ${packages[*]}"
  fi
  echo "Installing ${packages[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 \
    "${packages[@]}" >/dev/null
} >&2

install_packages() { # PACKAGE:FILE...
  [[ -z $(missing_packages "$@") ]] || locked "$(lab_home)/apt.lock" apt_install "$@"
}

build_venv() { # FOLDER REQUIREMENT...
  [[ ! -d $1 || -e $1.unfinished ]] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv:ensurepip
  echo "Installing ${*:2} in $1"
  # A venv cannot be moved into place, so a marker tells an interrupted one from a whole one.
  touch "$1.unfinished"
  python3 -m venv --clear "$1"
  "$1/bin/pip" install -q --disable-pip-version-check "${@:2}"
  rm "$1.unfinished"
} >&2

# Prints the bin folder of a cached venv that holds these requirements.
venv() { # NAME REQUIREMENT...
  local folder
  folder=$(lab_home)/$1
  locked "$folder.lock" build_venv "$folder" "${@:2}"
  echo "$folder/bin"
}

build_conda() { # FOLDER PACKAGE=VERSION
  [[ ! -e $1.finished ]] || return 0
  command -v micromamba >/dev/null || die "install micromamba first: it brings $2"
  micromamba create --quiet --yes --prefix "$1" --channel conda-forge "$2"
  touch "$1.finished"
} >&2

# Prints the bin folder of a cached package that Debian lacks.
conda_package() { # PACKAGE=VERSION
  local folder
  folder=$(lab_home)/${1/=/-}
  locked "$folder.lock" build_conda "$folder" "$1"
  echo "$folder/bin"
}
