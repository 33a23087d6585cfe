description: Says hello every ten seconds, so that a new server has something to show.

on:
  schedule:
    - id: tick
      every: 10s

steps:
  - id: greet
    run: echo "Hello from run $SEXTON_RUN_ID, due at $SEXTON_SCHEDULED_FOR"
