import ipaddress
import os
from typing import Any, Dict


def parse_resolv(src: str = "/etc/resolv.conf") -> Dict[str, Any]:
    if not os.path.isfile(src):
        return {}
    found: Dict[str, Any] = {"nameservers": [], "sortlist": [], "domain": "", "search": [], "options": []}
    with open(src, encoding="utf-8", errors="replace") as file:
        lines = [line.replace(";", "#").partition("#")[0].split() for line in file]
    for key, *words in (line for line in lines if len(line) > 1):
        if key == "nameserver":
            found["nameservers"].append(ipaddress.ip_address(words[0].partition("%")[0]))
        elif key == "domain":
            found["domain"] = words[0]
        elif key in ("search", "options", "sortlist"):
            found[key] = words if key == "search" else found[key] + words
    for version in (4, 6):
        found[f"ip{version}_nameservers"] = [it for it in found["nameservers"] if it.version == version]
    return found
