def validate(config):
    return isinstance(config, list), "it takes a list"


def beacon(config):
    return [{"tag": "beat", "rate": config[0]["rate"]}]
