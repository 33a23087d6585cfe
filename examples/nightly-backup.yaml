description: Archives a folder each night and checks the archive. Without a destination it only rehearses.

timezone: Europe/Berlin

inputs:
  source: { type: string, default: . }
  destination: { type: string, default: "", description: A folder for the archives. }

on:
  schedule:
    # It runs once a night, also when the clocks skip or repeat this time.
    - id: nightly
      at: "02:30"

policy:
  missed: once # after downtime, one backup makes up for all
  retries: 3
  retry_delay: 5m # then 10m and 20m
  timeout: 3h

steps:
  - id: archive
    run: |
      draft=$(mktemp "${DESTINATION:-${TMPDIR:-/tmp}}/.backup.XXXXXX")
      trap 'rm -f "$draft"' EXIT
      tar -czf "$draft" -C "$SOURCE" .
      echo "$(tar -tzf "$draft" | wc -l) entries were archived and read back."
      if [ -n "$DESTINATION" ]; then mv "$draft" "$DESTINATION/backup-$DAY.tar.gz"; fi
    env:
      SOURCE: "{{ inputs.source }}"
      DESTINATION: "{{ inputs.destination }}"
      DAY: "{{ trigger.scheduled_for | date }}"
