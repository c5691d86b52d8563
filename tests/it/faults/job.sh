# shellcheck shell=sh
# The job, as a child of the thin. It notes each start, and ends by itself only on a healthy host.
echo $$ >>"$TEST_HOST/starts"
case $(cat "$TEST_HOST/fault") in
  Healthy) basename "$TEST_HOST" ;;
  ThinKilled) kill -KILL "$PPID" ;;
  *) exec sleep 600 ;;
esac
