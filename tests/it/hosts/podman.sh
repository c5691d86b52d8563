# shellcheck shell=sh
# Starts Podman's socket in a lab host, with an image `tiny` of BusyBox.
cat >/etc/containers/storage.conf <<'END'
[storage]
driver = "vfs"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"
END
cat >/etc/containers/containers.conf <<'END'
[containers]
cgroups = "disabled"
netns = "host"
keyring = false
default_sysctls = []
default_ulimits = []
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
END
mkdir -p /srv/tiny/bin /srv/data
cp /bin/busybox /srv/tiny/bin
for name in cat echo env sh sleep true; do ln -s busybox /srv/tiny/bin/$name; done
tar -C /srv/tiny -cf /srv/tiny.tar .
podman import -q /srv/tiny.tar docker.io/library/tiny >/dev/null
setsid podman system service -t 0 unix:///run/docker.sock >/var/log/podman 2>&1 &
until [ -S /run/docker.sock ]; do sleep 0.1; done
