def rack():
    return {"rack": "r7"}
