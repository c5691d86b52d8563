# Which hosts get which data.
base:
  '*':
    - common
