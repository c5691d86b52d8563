# A roster lists your hosts, in the format that salt-ssh reads. Copy this file, put your own hosts in it, and try it:
#
#   natron roster check --roster-file roster.yml        # finds mistakes
#   natron roster list --roster-file roster.yml '*'     # shows how each host would be reached
#   natron ssh --roster-file roster.yml '*' test.ping
#
# As ~/.config/natron/roster or /etc/salt/roster it needs no flag. docs/roster.md has every key.

# An id and an address are enough. The user, port and key come from ~/.ssh/config; without it, root and port 22.
web1: 192.0.2.11

# An ordinary user who may use sudo.
web2:
  host: web2.example.com
  port: 2222
  user: deploy
  sudo: true
  # priv: ~/.ssh/deploy_ed25519

# Your own grains select hosts: natron ssh -G role:database test.ping
db1:
  host: 2001:db8::21
  grains:
    role: database

# Behind a bastion. Each item is one OpenSSH option.
db2:
  host: 198.51.100.22
  timeout: 10
  ssh_options:
    - ProxyJump=admin@bastion.example.com
  grains:
    role: database

# A password, which also serves for sudo. Keep such a roster at mode 600, or leave `passwd` out and use --askpass.
legacy:
  host: 203.0.113.5
  user: ops
  sudo: true
  # passwd: "your password"
