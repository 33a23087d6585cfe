name: ticket-triage
project: support
description: A model sorts new tickets, three times each working day.
timezone: America/Chicago
model: openai/gpt-5-mini
inputs:
  queue: { type: string, enum: [all, billing, technical], default: all }
on:
  schedule:
    - id: office-hours
      at: ["08:30", "12:30", "16:30"]
      days: weekdays
      calendar: { skip_on: [us_public_holidays] }
policy:
  budget: { cost: 0.10 }
steps:
  # A real workflow has an `llm` step here. This one reports a call that it does not make.
  - id: triage
    run: |
      echo "Sorting 26 new tickets"
      sleep 2
      echo '{"input_tokens": 16320, "output_tokens": 1360, "cost": 0.034}' >> "$SEXTON_USAGE"
      echo "3 are urgent, 19 are routine and 4 are spam"
