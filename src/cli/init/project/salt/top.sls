# Which hosts get which states.
base:
  '*':
    - hello
