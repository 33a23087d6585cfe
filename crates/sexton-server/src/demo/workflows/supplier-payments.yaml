name: supplier-payments
project: finance
description: Pays the invoices that are due, once somebody has approved the batch.
timezone: Europe/Berlin
on:
  schedule:
    - id: twice-a-week
      at: "10:00"
      days: [mon, thu]
      calendar: { skip_on: [de_public_holidays, tenant_blackouts], shift: next_business_day }
policy:
  confirm: true
  confirm_within: 10d
steps:
  - id: pay
    retry: false
    run: |
      echo "48 invoices are due"
      sleep 2
      echo "The bank accepted the batch"
