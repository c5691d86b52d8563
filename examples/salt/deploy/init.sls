# natron ssh --orchestrate deploy pillar='{release: "2.0"}'
{% set given = {'release': pillar.release, 'folder': pillar.get('folder', '/srv/shop')} %}

database:
  salt.state:
    - tgt: 'db*'
    - sls: deploy.release
    - pillar: {{ given | json }}

application:
  salt.state:
    - tgt: 'app*'
    - sls: deploy.release
    - pillar: {{ given | json }}
    - batch: 1
    - failhard: true
    - require:
      - salt: database

balancer:
  salt.state:
    - tgt: 'lb*'
    - sls: deploy.release
    - pillar: {{ given | json }}
    - require:
      - salt: application
