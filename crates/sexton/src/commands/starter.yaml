# A workflow: what starts it, the rules for its runs, and its steps.
# `sexton check` finds mistakes in it, and `sexton next` shows when it will run.
description: Says good morning on every working day.
timezone: ZONE

on:
  schedule:
    - id: morning
      at: "08:00"
      days: weekdays                  # or, in place of these two lines: cron: "0 8 * * 1-5"
      calendar:
        skip_on: [HOLIDAYS]
        # shift: next_business_day    # runs a holiday's slot later, where it would be skipped

policy:
  retries: 2                          # after 30 seconds, then after a minute
  timeout: 30m
  # A run that still fails is reported in the dashboard's inbox, in the server's log and to its
  # default targets. To hear of it in Slack, put these lines in the server's sexton.toml:
  #
  #   notify = ["ops"]
  #   [targets.ops]
  #   kind = "slack"
  #   url = "https://hooks.slack.com/services/..."
  #
  # dead_letter: [ops]                # or name targets for this workflow alone

steps:
  - id: greet
    run: echo "Good morning. The last working day was $LAST."
    env:                              # values reach a script through its environment
      LAST: "{{ trigger.scheduled_for | previous_business_day('HOLIDAYS') | date('%A %-d %B') }}"
