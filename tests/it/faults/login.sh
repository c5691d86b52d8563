# shellcheck shell=sh disable=SC2016
# sshd's forced command. $TEST_HOST is the folder of the roster host that this login stands for.
case $(cat "$TEST_HOST/fault" 2>/dev/null) in
  FullDisk)
    mkdir -p "$TEST_HOST/disk"
    exec unshare --mount sh -c 'mount -t tmpfs -o "size=$(cat "$TEST_HOST/room")" none "$TEST_HOST/disk" &&
      eval "$SSH_ORIGINAL_COMMAND"'
    ;;
  GarbageForShell) exec cat "$TEST_HOST/noise" ;;
  Garbage | GarbageInFrame | HalfFrame | OversizedFrame)
    # The real thin starts and gets the job, but its answer is replaced. The channel stays open.
    sh -c "$SSH_ORIGINAL_COMMAND" | {
      sed -u '/:ready /q'
      until [ -s "$TEST_HOST/starts" ] || [ ! -d "$TEST_HOST" ]; do sleep 0.1; done
      cat "$TEST_HOST/noise"
      cat 3>&1 >/dev/null
    }
    ;;
  *) eval "$SSH_ORIGINAL_COMMAND" ;;
esac
