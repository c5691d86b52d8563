def percent():
    return "replaced"
