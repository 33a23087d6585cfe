description: Pays salaries in three countries, each by its own bank days, once somebody has approved.

project: payroll

inputs:
  country: { enum: [FI, SE, NO] }

on:
  schedule:
    - id: finland
      name: The month's last bank day
      timezone: Europe/Helsinki
      at: "07:00"
      business_days: -1
      calendar: { skip_on: [fi_public_holidays] }
      inputs: { country: FI }

    - id: sweden
      name: The 25th, or the bank day before
      timezone: Europe/Stockholm
      at: "07:00"
      month_days: 25
      calendar: { skip_on: [weekends, se_public_holidays], shift: previous_business_day }
      inputs: { country: SE }

    - id: norway
      name: The 20th, or the bank day before
      timezone: Europe/Oslo
      at: "07:00"
      month_days: 20
      calendar: { skip_on: [weekends, no_public_holidays], shift: previous_business_day }
      inputs: { country: NO }

policy:
  confirm: true
  confirm_within: 8h
  missed: all # a payday that fell in an outage is still owed
  retries: 2
  retry_delay: 10m

steps:
  - id: prepare
    run: echo "salaries-$COUNTRY-$MONTH.xml"
    env:
      COUNTRY: "{{ inputs.country }}"
      MONTH: "{{ trigger.scheduled_for | date('%Y-%m') }}"

  - id: pay
    retry: false # never executed twice, whatever the policy says
    run: echo "This is where $FILE would go to the bank."
    env: { FILE: "{{ steps.prepare.output }}" }
