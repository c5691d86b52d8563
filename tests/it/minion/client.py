"""Publishes the jobs on stdin through the master whose configuration is named, and prints a line for each.

A job is the keywords of `run_job`. Its line is its return, or with `wait: false` only its jid; both have `expected`,
the minions that the master thinks it means. `{"collect": JID}` waits for a return in the job cache instead.
"""

import json
import sys
import time

import salt.client

client = salt.client.LocalClient(sys.argv[1])
for job in json.load(sys.stdin):
    if "collect" in job:
        while not (cached := client.returners["local_cache.get_jid"](job["collect"])):
            time.sleep(0.1)
        print(json.dumps(cached["web1"], default=repr))
        continue
    waits = job.pop("wait", True)
    sent = client.run_job(**{"tgt": "web1", "listen": True, **job})
    answer = client.event.get_event(wait=120, tag=f"salt/job/{sent['jid']}/ret/") if waits else {"jid": sent["jid"]}
    print(json.dumps({**(answer or {"return": "no answer"}), "expected": sent["minions"]}, default=repr))
