import ipaddress
import socket
from typing import Any, Optional

from natron import loader


def _of_natron(function: str) -> loader.Function:
    return loader.built_in("modules", "network." + function, only_built_in=True)


interfaces = _get_interfaces = _of_natron("interfaces")
ip_addrs, ip_addrs6, subnets, subnets6 = map(_of_natron, ["ip_addrs", "ip_addrs6", "subnets", "subnets6"])
interface, interface_ip, hw_addr, calc_net = map(_of_natron, ["interface", "interface_ip", "hw_addr", "calc_net"])


def _clear_interfaces() -> None:
    """They are never remembered."""


def get_fqhostname() -> str:
    try:
        found = socket.getaddrinfo(socket.gethostname(), 0, 0, socket.SOCK_STREAM, 0, socket.AI_CANONNAME)
    except OSError:
        return socket.getfqdn()
    return found[0][3] or socket.getfqdn()


def _version(text: Any, parse: Any) -> Optional[int]:
    try:
        return int(parse(text).version)
    except ValueError:
        return None


def is_ip(ip_addr: Any) -> bool:
    return _version(ip_addr, ipaddress.ip_address) is not None


def is_ipv4(ip_addr: Any) -> bool:
    return _version(ip_addr, ipaddress.ip_address) == 4


def is_ipv6(ip_addr: Any) -> bool:
    return _version(ip_addr, ipaddress.ip_address) == 6


def is_subnet(cidr: str) -> bool:
    return "/" in cidr and _version(cidr, ipaddress.ip_network) is not None


def in_subnet(cidr: str, addr: Any = None) -> bool:
    if _version(cidr, ipaddress.ip_network) is None:
        return False
    addresses = ip_addrs() + ip_addrs6() if addr is None else addr if isinstance(addr, (list, tuple)) else [addr]
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for address in addresses)


def cidr_to_ipv4_netmask(cidr_bits: Any) -> str:
    is_valid = str(cidr_bits).isdigit() and 1 <= int(cidr_bits) <= 32
    return str(ipaddress.ip_network(f"0.0.0.0/{cidr_bits}").netmask) if is_valid else ""


def get_net_size(mask: str) -> int:
    return ipaddress.ip_network(f"0.0.0.0/{mask}").prefixlen


def ip_to_host(ip: str) -> Optional[str]:
    try:
        return socket.gethostbyaddr(ip)[0]
    except OSError:
        return None


def mac2eui64(mac: str, prefix: Optional[str] = None) -> Optional[str]:
    digits = "".join(character for character in mac.lower() if character not in ".:-")
    number = int(digits[:6] + "fffe" + digits[6:], 16) ^ (1 << 57)
    if prefix is None:
        return ":".join(f"{number:016x}"[at : at + 4] for at in range(0, 16, 4))
    try:
        network = ipaddress.ip_network(prefix, strict=False)
        return f"{network[number]}/{network.prefixlen}"
    except (ValueError, IndexError):
        return None


def is_ipv4_subnet(cidr: str) -> bool:
    return "/" in cidr and _version(cidr, ipaddress.ip_network) == 4


def is_ipv6_subnet(cidr: str) -> bool:
    return "/" in cidr and _version(cidr, ipaddress.ip_network) == 6


def get_net_start(ipaddr: str, netmask: str) -> str:
    return str(ipaddress.ip_network(f"{ipaddr}/{netmask}", strict=False).network_address)


def host_to_ips(host: str) -> Any:
    try:
        return [found[4][0] for found in socket.getaddrinfo(host, 0, socket.AF_UNSPEC, socket.SOCK_STREAM)]
    except OSError:
        return None
