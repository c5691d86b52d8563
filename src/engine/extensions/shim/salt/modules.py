"""`salt.modules.cmdmod.run` is natron's own `cmd.run`, even where the tree replaces that."""

from natron import built_ins

__path__ = built_ins.serve(__name__)
