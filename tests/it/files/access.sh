# shellcheck shell=sh
# sshd's forced command. It records all that the host is sent. If there is a file of lies, it answers with those.
here=$(dirname "$HOME")
if [ -e "$here/lies" ]; then
  sh -c "$SSH_ORIGINAL_COMMAND" </dev/null 2>/dev/null | sed -u '/:ready /q'
  exec 3<&0
  cat <&3 >>"$here/received" &
  cat "$here/lies"
  # The controller hangs up at the job's end, and sshd would drop what we have not read by then.
  until grep -qs last-lie "$here/received" || [ ! -d "$here" ]; do sleep 0.1; done
  cat "$here/end"
  wait
else
  tee -a "$here/received" | sh -c "$SSH_ORIGINAL_COMMAND"
fi
: >"$here/ended"
