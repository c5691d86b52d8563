import json


def targets(tgt, tgt_type="glob", **kwargs):
    with open(__opts__["listed_file"]) as listed:
        return json.load(listed)
