description: Adds up the amounts that end-of-day has loaded.

inputs:
  rows: { type: array }
steps:
  - id: add
    command: [echo, "{{ inputs.rows | map('int') | sum }}"]
outputs:
  total: "{{ steps.add.output | int }}"
