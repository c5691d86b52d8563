"""Runs each job on stdin as `salt-call -c CONFIG state.apply JOB...` would, and prints its return and retcode."""

import json
import os
import sys

import salt.cli.caller
import salt.config

options = salt.config.minion_config(sys.argv[1])
options.update(local=True, caller=True, file_client="local", fun="state.apply", arg=[], no_parse=[])
caller = salt.cli.caller.Caller.factory(options)
caller.minion.functions["state.apply"]
for job in json.load(sys.stdin):
    # A process for each, so that no job sees what another left in memory.
    if os.fork() == 0:
        caller.opts["arg"] = job
        answer = caller.call()
        print(json.dumps([answer["return"], answer["retcode"]], default=repr), flush=True)
        os._exit(0)
    if os.wait()[1]:
        sys.exit(f"Salt gave no answer for {job}")
