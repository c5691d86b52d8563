{#- Everything goes below /tmp/natron-example, so this is safe to try on any host. #}
{%- set folder = '/tmp/natron-example/' ~ grains['id'] %}

site-folder:
  file.directory:
    - name: {{ folder }}
    - makedirs: true

site-config:
  file.managed:
    - name: {{ folder }}/site.conf
    - source: salt://site/site.conf.jinja
    - template: jinja
    - mode: '0640'
    - require:
      - file: site-folder

site-link:
  file.symlink:
    - name: {{ folder }}/current.conf
    - target: site.conf

site-reload:
  cmd.run:
    - name: echo 'a real tree would reload its service here'
    - onchanges:
      - file: site-config
