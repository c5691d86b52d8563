def run():
    return f"port {context['port']} of {grains['rack']}\n"
