"""Writes each event of the master whose configuration is named to a file: its tag, a tab, and its data as JSON."""

import json
import sys

import salt.config
import salt.utils.event

opts = salt.config.client_config(sys.argv[1])
bus = salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True)
bus.connect_pub(timeout=60)
print("listening", flush=True)
with open(sys.argv[2], "w") as out:
    for event in bus.iter_events(full=True):
        print(event["tag"], json.dumps(event["data"], default=repr), sep="\t", file=out, flush=True)
