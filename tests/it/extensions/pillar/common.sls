#!py


def run():
    return {"colour": "green", "folder": __grains__["scratch"]}
