# The settings of Salt's `master` file. natron finds this one from any folder below, and paths start here.
file_roots:
  base: [salt]
pillar_roots:
  base: [pillar]
