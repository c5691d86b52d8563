def top(**kwargs):
    return {"base": ["plain"]}
