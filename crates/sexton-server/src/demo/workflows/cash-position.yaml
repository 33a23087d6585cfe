name: cash-position
project: finance
description: The morning's balances from every bank, for the treasury.
timezone: Europe/Helsinki
on:
  schedule:
    - id: morning
      name: Before the treasury meeting
      at: "08:00"
      days: weekdays
      calendar: { skip_on: [fi_public_holidays, tenant_blackouts], shift: next_business_day }
steps:
  - id: statements
    run: |
      echo "Fetching statements from 4 banks"
      sleep 2
      echo "Read 17 accounts in EUR, SEK and USD"
  - id: report
    run: |
      echo "Converting at yesterday's closing rates"
      sleep 1
      echo "Wrote cash-position.xlsx"
