def returner(result):
    with open(__pillar__["folder"] + "/ledger", "a") as ledger:
        ledger.write("{id} {fun} {return}\n".format(**result))
