#!/bin/sh
# Finds the thin on a host, installs it if it is not there, and becomes it. $1 is the run's nonce.
#
# stub.rs sends the sections that a run needs, as one line for csh's sake. So a comment has a line to itself, and a
# line that is not a whole command ends with `do`, `then`, `else`, `{`, `(`, `&&` or `||`.
#
# A folder is entered before its owner is checked, so that it cannot be exchanged between check and use.
#
# shellcheck disable=SC3067 # Every shell of Linux has `test -O`.
# shellcheck disable=SC2317 # Functions are passed by name, and the installer is read as input.

## inputs
# This section is never sent: stub.rs sets these in its place.
# The folder where the login began, the name of the thin's folder, and the roster's thin_dir.
w=$PWD folder_name=natron-root thin_dir=''
# The cached thins that may be started, each as FILE:CRC32.
thins=''
# Not empty: remove this run's own folder; the cached one too; what was made of thin_dir.
wipe='' wipe_cached='' prune=''
# Seconds without input after which all is given up. Not empty: the thin waits for later commands.
idle_limit='' stay=''
# For the installer: the thin as FILE:CRC32, its digest, its name while it arrives, and the programs that can unpack it.
thin='' sha256='' upload='' unpackers=''

## folders
nonce=$1
# Calls $1 with each folder in $d, the best first, until it succeeds.
in_usual_folders() {
    for d in "/var/tmp/$folder_name" "$HOME/.$folder_name" "/tmp/$folder_name" "${XDG_RUNTIME_DIR:-/run}/$folder_name" "/dev/shm/$folder_name" "/var/cache/$folder_name"; do
        "$1" && return
    done
}

## has-folder
# ssh_pre_flight knows by the folder that it has run.
exists() {
    [ -d "$d" ]
}
if [ -n "$thin_dir" ]; then
    [ -d "$thin_dir" ]
else
    in_usual_folders exists
fi
exit

## no-guard
guard() {
    :
}
unguard() {
    :
}

## guard
# Watches from the background until `unguard`. Once the upload has not grown for $idle_limit seconds it kills the script,
# at which the server ends the input of any program that is reading it. It has a signal of its own, since one that the
# script traps could be lost just after the fork.
upload=/dev/null g=''
tidy() {
    :
}
guard() {
    (
        trap 'kill -9 $!; wait; exit' USR1
        before='' i=0
        while :; do
            sleep 1 & wait $! || exit
            kill -0 $$ || break
            size=$(wc -c <"$upload")
            [ "$before" = "$size" ] || i=0
            before=$size i=$((i + 1))
            [ "$i" -le "$idle_limit" ] || { kill -9 $$; break; }
        done
        tidy
    ) </dev/null >/dev/null 2>&1 & g=$!
}
unguard() {
    [ -z "$g" ] || { kill -USR1 "$g"; wait "$g"; } 2>/dev/null
    g=''
}

## find
# As much of thin_dir as was there before this run.
existed=$thin_dir
start() {
    exec "./${1%:*}" serve "$nonce" "${1#*:}" "$w" ${wipe:+--wipe "$d"} ${wipe_cached:+--wipe "${d%-"$nonce"}"} ${prune:+--prune "$thin_dir" "$existed"} ${idle_limit:+--timeout "$idle_limit"} ${stay:+--stay}
}
enter() {
    cd "$d" 2>/dev/null && [ -O . ] && [ ! -h "$d" ]
}
start_cached() {
    for f in $thins; do
        [ -O "${f%:*}" ] && [ -x "${f%:*}" ] && [ ! -h "${f%:*}" ] && start "$f"
    done
    false
}
look() {
    [ -n "$thins" ] && enter && start_cached
}
if [ -n "$thin_dir" ]; then
    d=$thin_dir/$folder_name
    look
else
    in_usual_folders look
fi
guard
echo
echo "$nonce:absent $(uname -sm 2>/dev/null)"
read -r installer
unguard
eval "$installer"

## install
# Finds a folder that allows execution, says `send xz`, `gzip` or `plain`, reads a line with a length and then that
# many bytes, and runs them. On failure it says why, and exits.
why='' chosen='' inside='' made=''
leave() {
    [ -n "$inside" ] || return 0
    rm -f "$upload" ${wipe:+"${thin%:*}"}
    cd / && rmdir "$d" 2>/dev/null
    inside=''
}
tidy() {
    leave
    while [ ${#made} -gt ${#existed} ]; do
        rmdir "$made" 2>/dev/null
        made=${made%/*}
    done
}
fail() {
    unguard
    tidy
    trap - HUP PIPE TERM
    echo "$1"
    exit 1
}
# A thin_dir that cannot be written is the user's to mend; one that is only noexec is passed over.
pass_over() {
    why="$why $d: $1."
    [ -z "$chosen" ] || fail "$why"
    leave
    false
}
try_folder() {
    d=$d${wipe:+-$nonce}
    error=$(mkdir -m 700 "$d" 2>&1)
    if ! enter; then
        [ -d "$d" ] && error="not this user's own"
        pass_over "${error##*: }"
        return
    fi
    inside=1
    start_cached
    # Without its first line, the probe would be killed by sudo's log_subcmds.
    if ! error=$({ echo '#!/bin/sh' >"$upload" && chmod 700 . "$upload"; } 2>&1); then
        pass_over "${error##*: }"
        return
    fi
    chosen=''
    "./$upload" 2>/dev/null || pass_over 'mounted noexec'
}
take() {
    if head -c 1 </dev/null >/dev/null 2>&1; then
        head -c "$length"
    else
        dd bs=1 count="$length" 2>/dev/null
    fi
}
trap 'fail interrupted' HUP PIPE TERM
if [ -n "$thin_dir" ]; then
    d=$thin_dir/$folder_name made=$thin_dir chosen=1
    while [ ! -d "$existed" ] && [ "$existed" != "${existed%/*}" ]; do
        existed=${existed%/*}
    done
    error=$(umask 077; mkdir -p "$thin_dir" 2>&1) || fail "$error"
    try_folder
fi
[ -n "$inside" ] || in_usual_folders try_folder || fail "no folder can hold it:$why"
# BusyBox's xz, which has no --version, may lack the filter for machine code.
for unpacker in $unpackers ''; do
    command -v "$unpacker" >/dev/null 2>&1 && { [ "$unpacker" = gzip ] || xz --version >/dev/null 2>&1; } && break
done
guard
echo "$nonce:send ${unpacker:-plain}"
read -r length
if [ -n "$unpacker" ]; then
    error=$({ take | "$unpacker" -dc >"$upload"; } 2>&1)
else
    error=$(take 2>&1 >"$upload")
fi || fail "cannot write it in $d: ${error##*: }"
unguard
# A program that is cut short would crash, and perhaps dump core.
[ -z "$unpacker" ] && [ "$(wc -c <"$upload")" -lt "$length" ] 2>/dev/null && fail 'it arrived incomplete'
error=$("./$upload" install "$sha256" "${thin%:*}" 2>&1) || fail "it does not run in $d (status $?): $error"
start "$thin"
