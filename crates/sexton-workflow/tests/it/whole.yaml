# Päivän raportti
project: finance
description: Every kind of trigger and step.
timezone: Europe/Helsinki
model: openai/gpt-5-mini
runs_on: [gpu]
env: { REGION: eu, TOKEN: "{{ secrets.SHARED }}" }
working_dir: /srv
inputs:
  tickers: { type: array, items: { type: string }, default: [NOK] }
on:
  schedule:
    - id: morning
      name: Before the stand-up
      cron: "0 8 * * 1-5"
      calendar: { skip_on: [fi_public_holidays], shift: next_business_day, weekend: [fri, sat] }
      inputs: { tickers: [NOK, ERIC] }
      model: openai/gpt-5
      policy: { overlap: queue, jitter: 90s, budget: { cost: 0.25, input_tokens: 900 } }
    - { every: 90m, start: 2027-03-01T09:00, end: 2027-04-01 }
    - { hourly: { minute: 15 }, market: { when: hours, exchange: XLON } }
    - { at: ["09:00", "15:30:30"], days: weekdays }
    - { at: "09:00", month_days: [1, -1], timezone: Asia/Tokyo }
    - { at: "09:00", business_days: 3 }
    - { at: "09:00" }
    - { rrule: "FREQ=MONTHLY;BYDAY=1SA", start: 2027-01-02T09:00 }
    - { once: 2027-03-01T09:00+02:00 }
    - { market: { when: close, offset: -15m } }
    - { cron: ["@daily", "0 12 * * *"] }
    - { every: 15m, between: "22:00-06:00", days: weekdays, calendar: { only_on: [target2_holidays] } }
    - { at: "18:00", month_days: 45, period: quarter }
    - { at: "18:00", business_days: -1, period: { weeks: [4, 4, 5], year_ends: sat, last_in: sep } }
  webhook:
    - { id: order, secret: ORDER_HOOK, verify: github, inputs: { tickers: "{{ trigger.payload.all }}" } }
  monitor:
    - id: dip
      every: 5m
      probe:
        http: { url: "https://example.com/quote", query: { t: [a, b] }, json: { a: 1 } }
        timeout: 10s
      match: output.body.price < 4
      uncertain: output.body.stale
      fire: always
    - { every: 1h, probe: { run: df, shell: sh -e, env: { A: b } }, match: output > 90 }
    - { every: 1d, probe: { llm: { prompt: "Any news?" } }, match: "output == 'yes'" }
  after:
    - { workflow: nightly-load, status: [failed, timed_out] }
policy:
  retries: 2
  budget: { cost: 0.50 }
  dead_letter: [ops-slack]
  max_concurrent_runs: 2
  concurrency_group: reports
run_window:
  time_zone: America/Chicago
  regular_hours:
    - "mon-thu 07:00-17:00"
    - { active_start_day: FRIDAY, active_start_time: { hours: 22 },
        active_end_day: SATURDAY, active_end_time: { hours: 6, minutes: 30 } }
  special_hours:
    - { label: Audit, start_date: { year: 2027, month: 3, day: 4 }, end_date: 2027-03-05, active: false }
    - { recurrence: "FREQ=MONTHLY;BYDAY=1SA", recurrence_start: 2027-01-02, active: true,
        active_start_time: "9:00", active_end_time: { hours: 14 } }
  closed_on: [us_public_holidays]
steps:
  - id: prices
    run: |
      ./fetch-prices.sh "$TICKERS"
      docker ps --format '{{.ID}}'
    env: { TICKERS: "{{ inputs.tickers | join(',') }}", REGION: us }
  - id: summary
    with: { prices: "{{ steps.prices.output }}" }
    expects: { prices: { type: array } }
    llm: { prompt: "Summarise: {{ with.prices }}", max_output_tokens: 400, schema: { type: object } }
  - id: rotate-logs
    needs: []
    command: [logrotate, -f]
  - id: post
    needs: [summary, rotate-logs]
    if: steps['rotate-logs'].output != ''
    retry: false
    http:
      url: https://example.com/reports
      headers: { Authorization: "Bearer {{ secrets.REPORT_TOKEN }}" }
      json: { text: "{{ steps.summary.output }}", first: "{{ steps.prices.output[0] }}" }
