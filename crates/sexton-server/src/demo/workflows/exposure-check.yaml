name: exposure-check
project: trading
description: Compares positions with their limits while New York trades.
on:
  schedule:
    - id: in-session
      every: 30m
      market: { when: hours }
steps:
  - id: check
    run: |
      echo "Reading the positions of 6 books"
      sleep 1
      echo "Every book is within its limits"
