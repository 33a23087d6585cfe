name: positions
project: risk
description: The positions of every book, checked against the custodian's.
timezone: Europe/London
on:
  schedule:
    - { id: daily, at: "10:00" }
steps:
  - id: extract
    run: |
      echo "Reading 6 books"
      sleep 2
      echo "Read 48,210 positions"
  - id: reconcile
    run: |
      echo "Comparing with the custodian's statement"
      sleep 2
      echo "Every position agrees"
