description: Raises the alarm once when the disk passes 90%, and again only after it has been below.

on:
  monitor:
    - id: nearly-full
      every: 5m
      probe:
        run: df -P / | awk 'NR == 2 { print $5 + 0 }'
      match: output > 90
      policy: { disable_after: 0 } # every alarm is a failure, and none may switch it off

steps:
  # A run that fails is a dead letter, which reaches the inbox and the default targets.
  - id: alarm
    run: echo "The disk is $PERCENT% full." >&2; exit 1
    env: { PERCENT: "{{ trigger.payload | default('?', true) }}" }
