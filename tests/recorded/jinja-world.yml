# What the templates of jinja.jsonl can reach. tools/oracle/templates.py gives Salt the same.
grains: {os: Debian, os_family: Debian, osmajorrelease: 12, roles: [db, web], net: {eth0: [10.0.0.1]}}
pillar:
  app: {z: 1, b: {y: 1, c: 2}, l: [1, 2], none: null, 80: http, text: "a\nb"}
  users: [{name: ann, uid: 2, team: Ops}, {name: Bob, uid: 1, team: dev}, {name: cy, uid: 3, team: ops}]
  live: {one: {a: 1}, two: {l: [1]}, three: {a: 1}, four: {a: 1}}
  tier: prod
files:
  a/map.jinja: "{% set m = {'dir': tpldir, 'file': tplfile, 'dot': tpldot, 'l': []} %}{% set _hidden = 1 %}text\n"
  a/sees.jinja: "{% set seen = x | default('nothing') %}{% macro late() %}{{ y | default('no y') }}{% endmacro %}"
  a/again.jinja: "{% from 'a/map.jinja' import m %}{% do m.l.append(1) %}{% set own = 1 %}"
  a/b/rel.jinja: "{% from '../map.jinja' import m %}{% from './near.jinja' import near %}{% set r = [m.dir, m.file, near] %}"
  a/b/near.jinja: "{% set near = tpldir %}"
  a/data.yaml: "z: {{ 1 + 1 }}\nb: {y: yes, c: 0644}\ndir: {{ tpldir }}\ntext: |\n  last\n"
  a/data.json: "{\"z\": {{ 2 }}, \"a\": [null, 1.5]}\n"
  a/empty.yaml: ""
  a/bad.yaml: "a: 1\n{# gone\n#}\nb: [1\nc: }\n"
  a/inc.txt: "[{{ x | default('no x') }}]{% set leak = 1 %}\n"
  a/crlf.txt: "one\r\ntwo\r\n"
  a/broken.jinja: "{% macro m() %}\n{{ nope }}\n{% endmacro %}"
  a/outer.jinja: "\n{% from 'a/broken.jinja' import m %}\n{% set v = m() %}"
  a/self.jinja: "{% include 'a/self.jinja' %}"
  a/child.txt: "{% extends 'a/child.txt' %}"
  a/macros.jinja: >-
    {% set sep = '/' %}{% macro path(a, b=a) %}{{ a }}{{ sep }}{{ b }}{% endmacro %}
    {% macro inc() %}{% set x = sep %}{% include 'a/inc.txt' %}{% endmacro %}
    {% macro where() %}{{ tpldir }} {{ sls | default('-') }} {{ grains.os }}{% endmacro %}
  a/base.txt: >-
    <{% block head %}H{{ v | default('') }}{% endblock %}|{% block body %}B{% block in %}I{% endblock %}{% endblock %}|{%
    for i in [1, 2] %}{% block row scoped %}{{ i }}{% endblock %}{% block plain %}{{ i is defined }}{% endblock %}{% endfor %}>
  a/middle.txt: "{% extends 'a/base.txt' %}{% block head %}m({{ super() }}){% endblock %}"
  a/needs.txt: "{% block must required %}{% endblock %}"
  top.jinja: "{% set t = [tpldir, tpldot, tplfile] %}"
