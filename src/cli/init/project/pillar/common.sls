#!jinja|yaml|gpg
# Add a secret with: natron secret encrypt db_password >>pillar/common.sls
greeting: Hello
