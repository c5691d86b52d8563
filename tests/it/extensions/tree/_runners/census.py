def count(target):
    answers = __salt__["salt.execute"](target, "test.ping")
    return {"answering": sorted(answers)}
