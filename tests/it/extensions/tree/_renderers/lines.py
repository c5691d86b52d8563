def render(source, saltenv="base", sls="", **kwargs):
    """Each line is a file's name and its text."""
    pairs = [line.split(" ", 1) for line in source.read().splitlines() if line and not line.startswith("#")]
    return {name: {"file.managed": [{"contents": text}]} for name, text in pairs}
