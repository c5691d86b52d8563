"""`salt.states.file.managed` is natron's own state, even where the tree replaces that."""

from natron import built_ins

__path__ = built_ins.serve(__name__)
