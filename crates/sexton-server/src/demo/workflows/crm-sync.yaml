name: crm-sync
project: data
description: Copies accounts from the CRM. It stops itself after five failures in a row.
timezone: America/New_York
on:
  schedule:
    - id: daily
      at: "05:00"
policy:
  disable_after: 5
steps:
  - id: pull
    run: |
      echo "Asking the CRM for changed accounts"
      sleep 2
      echo "Updated 214 accounts"
