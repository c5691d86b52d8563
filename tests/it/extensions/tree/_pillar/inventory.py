def ext_pillar(minion_id, pillar, site):
    return {"inventory": f"{minion_id} at {site} in {pillar['colour']}"}
