#!py


def run():
    text = f"{__sls__} {__salt__['store.list'](1)[0]} {__salt__['cmd.run']('echo ran')}"
    return {__pillar__["folder"] + "/python": {"file.managed": [{"contents": text}]}}
