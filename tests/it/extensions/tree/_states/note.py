def mod_init(low):
    __context__["note.inits"] = __context__.get("note.inits", 0) + 1
    return True


def written(name, text, **kwargs):
    report = __states__["file.managed"](name, contents=f"{text} in {__env__}, {__context__['note.inits']} init")
    return dict(report, comment="noted")


def waiting(name, **kwargs):
    return {"name": name, "result": True, "changes": {}, "comment": "nothing happened"}


def mod_watch(name, sfun=None, **kwargs):
    if not __opts__["test"]:
        __salt__["file.write"](name, sfun)
    return {"name": name, "result": None if __opts__["test"] else True, "changes": {"woken": True}, "comment": ""}
