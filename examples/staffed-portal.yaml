description: Files requests with a portal only while its staff are in. Others wait for the next opening.

timezone: America/Chicago

inputs:
  request: { type: string, default: the morning's batch }

# The window holds every run, however it was started:
#   sexton submit staffed-portal --input request=R-1042
run_window:
  regular_hours:
    - mon-thu 08:00-12:00
    - mon-thu 13:00-17:00
    - fri 08:00-15:00
  closed_on: [us_public_holidays]
  special_hours:
    - label: First Saturday
      recurrence: FREQ=MONTHLY;BYDAY=1SA
      recurrence_start: 2027-01-02
      active: true
      active_start_time: "09:00"
      active_end_time: "13:00"

on:
  schedule:
    # Made at dawn, and held until the portal opens. After a closed day, only the newest is filed.
    - id: morning-batch
      at: "06:00"
      policy: { overlap: keep_latest }

max_concurrent_runs: 1 # the portal allows one session

steps:
  - id: file
    run: echo "This is where $REQUEST would be filed."
    env: { REQUEST: "{{ inputs.request }}" }
