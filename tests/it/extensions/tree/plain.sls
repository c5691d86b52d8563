plain:
  test.succeed_without_changes
