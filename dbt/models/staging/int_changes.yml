version: 2

models:
  - name: int_changes
    description: A row for each changed metric and prompt, at the accepted and the current version.
