# Gives generated requests something to find. It is never executed.
project: sample
timezone: Europe/Helsinki
inputs:
  count: { type: integer, default: 1 }
on:
  schedule:
    - id: sample
      cron: "0 8 * * 1-5"
      calendar: { skip_on: [fi_public_holidays], shift: next_business_day }
      policy: { overlap: queue, jitter: 90s, budget: { cost: 0.25 } }
    - { id: often, every: 1m, policy: { confirm: true } }
    - { id: close, market: { when: close, exchange: XNYS, offset: -15m } }
    - { id: once, once: 2099-03-01T09:00 }
  webhook:
    - { id: hook, secret: sample }
  monitor:
    - { id: watch, every: 5m, probe: { run: "true" }, match: output > 90 }
run_window:
  regular_hours: ["mon-sun 00:05-23:55"]
  closed_on: [us_public_holidays]
steps:
  - { id: first, run: "true" }
  - { id: second, command: ["true"] }
