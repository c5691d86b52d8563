available = True


def serialize(data, **options):
    return "".join(f"{key}={value}\n" for key, value in sorted(data.items()))


def deserialize(source, **options):
    text = source if isinstance(source, str) else source.read()
    return dict(line.split("=") for line in text.splitlines())
