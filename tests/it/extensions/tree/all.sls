include:
  - kinds.jinja
  - kinds.python
  - kinds.objects
  - kinds.dsl
  - kinds.lines
