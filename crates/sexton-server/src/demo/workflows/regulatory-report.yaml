name: regulatory-report
project: risk
description: The day's risk figures, which the regulator must have by six the next morning.
timezone: Europe/London
on:
  after: { id: modelled, workflow: risk-model }
policy:
  deadline: { at: "06:00", days: 1 }
steps:
  - id: compile
    run: |
      echo "Filling in 14 forms"
      sleep 2
      echo "The forms pass validation"
  - id: file
    retry: false
    run: |
      echo "Filing the report"
      sleep 1
      echo "The regulator has acknowledged it"
