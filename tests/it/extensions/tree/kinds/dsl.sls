#!pydsl

folder = __pillar__["folder"]


def write(text):
    with open(folder + "/called", "w") as file:
        file.write(text + "\n")
    return True


state(folder + "/dsl").file.managed(contents="by pydsl")
state("called").cmd.call(write, "by a function").require(file=folder + "/dsl").onchanges(file=folder + "/dsl")
