name: database-vacuum
project: platform
description: Asked for every day, and held until the night's maintenance window.
timezone: Europe/London
on:
  schedule:
    - id: daily
      at: "11:00"
run_window:
  time_zone: Europe/London
  regular_hours: ["mon-sun 23:00-05:00"]
steps:
  - id: vacuum
    run: |
      echo "Vacuuming 41 tables"
      sleep 3
      echo "Freed 2.3 GB"
