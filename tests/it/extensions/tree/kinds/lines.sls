#!jinja|lines
{{ pillar.folder }}/lines by a renderer
