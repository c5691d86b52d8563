greeting:
  file.managed:
    - name: /tmp/natron-hello-{{ grains.id }}
    - contents: {{ (pillar.greeting ~ ', ' ~ grains.id) | json }}
