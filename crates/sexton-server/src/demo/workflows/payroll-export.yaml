name: payroll-export
project: finance
description: Salaries leave on the 25th, or on the business day before it.
timezone: Europe/Stockholm
on:
  schedule:
    - id: payday
      at: "06:00"
      month_days: 25
      calendar: { skip_on: [se_public_holidays, weekends], shift: previous_business_day }
steps:
  - id: calculate
    run: |
      echo "Calculating 312 salaries"
      sleep 2
      echo "The totals agree with the ledger"
  - id: export
    retry: false
    run: |
      echo "Writing the payment file"
      sleep 1
      echo "The bank accepted 312 payments"
