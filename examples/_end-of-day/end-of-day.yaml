description: Loads the day's prices by account, and pays once the total has been approved.

timezone: America/New_York
on:
  schedule: { market: { when: close, offset: 10m } }
files: [scripts/]

steps:
  - id: arrived
    wait:
      file: "{{ vars.INBOX | default('sample') }}/prices-{{ run.date }}*.csv"
      stable: 2s
      give_up_at: "22:00"

  - id: accounts
    run: scripts/accounts.sh "$SINCE"
    env: { SINCE: "{{ state.watermark | default('') }}", PRICES: "{{ steps.arrived.output[0] }}" }

  - if: not steps.accounts.output
    stop: No account has changed

  - id: load
    for_each: "{{ steps.accounts.output }}"
    max_parallel: 8
    attempts: 3
    attempt_delay: 1s
    command: [scripts/load.sh, "{{ item }}", "{{ steps.arrived.output[0] }}"]

  - id: report
    workflow: { name: build-report, inputs: { rows: "{{ steps.load.output }}" } }

  - id: sign-off
    approval:
      message: Pay {{ steps.report.output.total }}?
      by: ["group:finance", "token:cfo"]

  - id: pay
    retry: false
    run: scripts/pay.sh "$TOTAL"
    env: { TOTAL: "{{ steps.report.output.total }}" }
    artifacts: [receipts/*.txt]
    save: { watermark: "{{ run.date }}" }

finally:
  - id: unlock
    run: scripts/unlock.sh "$STATUS"
    env: { STATUS: "{{ run.status }}" }
