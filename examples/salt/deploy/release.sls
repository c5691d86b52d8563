{% set folder = pillar.folder ~ '/' ~ grains.id %}

not in maintenance:
  file.missing:
    - name: {{ folder }}/maintenance

release:
  file.managed:
    - name: {{ folder }}/release
    - contents: {{ pillar.release | json }}
    - makedirs: true
    - require:
      - file: not in maintenance
