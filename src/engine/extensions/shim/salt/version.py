from natron import data

__version__: str = data.grains["saltversion"]
__version_info__ = tuple(int(part) for part in __version__.split("."))
