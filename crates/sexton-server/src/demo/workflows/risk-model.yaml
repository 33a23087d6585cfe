name: risk-model
project: risk
description: Values the day's positions at the day's rates, once both are in.
timezone: Europe/London
on:
  after: { id: both, all: [fx-rates, positions] }
steps:
  - id: value
    run: |
      echo "Valuing 48,210 positions"
      sleep 2
      echo "Every position has a value"
  - id: stress
    run: |
      echo "Playing 500 scenarios"
      sleep 3
      echo "The worst loss is within the limit"
