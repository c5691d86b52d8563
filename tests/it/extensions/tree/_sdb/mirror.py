def get(key, profile=None):
    return profile["prefix"] + key[::-1]
