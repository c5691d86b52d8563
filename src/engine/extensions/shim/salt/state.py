from natron.engine import ask

STATE_INTERNAL_KEYWORDS = frozenset([*ask("state_keywords"), "__id__", "__sls__", "__env__"]) - {"name"}
