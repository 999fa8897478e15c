version: 2

models:
  - name: int_misplaced
    description: A row for each mistake of a current or accepted version.
