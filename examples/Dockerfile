# Applies the tree beside this file. Put a Linux build of natron here, then: docker build .
# The mount keeps natron, the tree and the pillar out of the image.
ARG BASE=debian:12-slim
FROM $BASE
RUN --mount=type=bind,target=/mnt \
    /mnt/natron call --local --retcode-passthrough --file-root /mnt/salt --pillar-root /mnt/pillar state.apply \
    && rm -rf /var/cache/salt /var/log/salt
