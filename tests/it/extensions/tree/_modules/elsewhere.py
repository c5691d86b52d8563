def __virtual__():
    return False, "it needs a mainframe"


def ping():
    return True
