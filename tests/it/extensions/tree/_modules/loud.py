def __virtual__():
    return "test"


def echo(text):
    """Salt's own file has the module's name, and so comes first."""
    return text.upper()


def shout(text):
    return text.upper()
