"""natron's side of the Python process that runs a tree's extensions. It must run on Python 3.6."""
