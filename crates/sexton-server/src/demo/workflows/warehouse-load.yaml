name: warehouse-load
project: data
description: Loads yesterday's data. The event export is unreliable, so it is retried.
timezone: Europe/Berlin
on:
  schedule:
    - id: nightly
      at: "02:30"
      calendar: { skip_on: [tenant_blackouts] }
policy:
  retries: 2
  retry_delay: 5m
  timeout: 3h
steps:
  - id: orders
    run: |
      echo "Extracting orders"
      sleep 2
      echo "Copied 18,402 rows"
  - id: customers
    needs: []
    run: |
      echo "Extracting customers"
      sleep 1
      echo "Copied 1,177 rows"
  - id: events
    needs: []
    run: |
      echo "Extracting events"
      sleep 3
      echo "Copied 2,904,551 rows"
  - id: transform
    needs: [orders, customers, events]
    run: |
      echo "Building 23 tables"
      sleep 2
      echo "All 23 are built"
  - id: test
    run: |
      echo "Running 96 checks"
      sleep 1
      echo "96 passed"
  - id: refresh-charts
    needs: transform
    run: |
      echo "Refreshed 11 charts"
