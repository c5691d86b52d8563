{% set folder = pillar.folder %}
{% set items = [] %}
{% do salt['store.extend'](items) %}

{{ folder }}/note:
  note.written:
    - text: {{ salt.store.list(1)[0] }} on {{ grains.rack }} {{ items[0] }}

{{ folder }}/woken:
  note.waiting:
    - watch:
      - note: {{ folder }}/note

{{ folder }}/template:
  file.managed:
    - source: salt://kinds/template.py
    - template: py
    - context: {port: 80}

{{ folder }}/serialized:
  file.serialize:
    - serializer: pairs
    - dataset: {b: two, a: one}
