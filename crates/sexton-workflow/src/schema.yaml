# The JSON Schema of workflow files. Keys that start with `x-` only hold anchors, and are left out.
$schema: http://json-schema.org/draft-07/schema#
title: Sexton workflow
description: What starts a workflow, the rules for its runs, and its steps.

x-shared:
  - &closed { type: object, additionalProperties: false }
  - &text { type: [string, number, boolean] }
  - &texts { type: [string, array], items: { type: string } }
  - &count { type: integer, minimum: 1 }
  - &duration { type: string, examples: [30s, 5m, 1h30m, 2 days] }
  - &zone { type: string, examples: [UTC, Europe/Helsinki, America/New_York] }
  - &model { type: string, pattern: "^[^/]+/.+", examples: [openai/gpt-5-mini] }
  - &schemas { type: object, additionalProperties: { type: [object, boolean, "null"] } }
  - &day_names
    type: [string, array]
    items: { type: string, examples: [mon, tue, wed, thu, fri, sat, sun] }
    examples: [weekdays, weekends, mon-fri]
  - &day_numbers { type: [integer, string, array], items: { type: [integer, string] } }
  - &calendar_name
    type: string
    examples: [weekends, tenant_blackouts, us_public_holidays, target2_holidays, xnys_holidays]
  - &calendars { type: [string, array], items: *calendar_name }
  - &concurrency
    max_concurrent_runs:
      { <<: *count, description: "The most started runs at once, across triggers and the group." }
    concurrency_group:
      { type: string, description: Workflows that name one group share its places; one by default. }
  - &process
    env:
      type: object
      additionalProperties: { type: [string, number, boolean, "null"] }
      description: Environment variables, as templates. This is how values reach a script.
    shell: { <<: *texts, description: "What runs the script. Default: its #! line, else bash -eo pipefail." }
    working_dir:
      { type: string, description: "Where it runs. Default: the folder of the workflow's file." }
    runner:
      { type: string, description: "The runner that executes it; `local` is the server's machine." }
    image: { type: string, description: "The image of its container. Its runner is then `docker` by default." }
    cpu: { type: [number, string], examples: [2, 500m], description: The cores of its container. }
    memory:
      { type: [string, integer], examples: [512Mi, 4Gi], description: The memory of its container. }
  - &action
    <<: *process
    id: { type: string, description: The name that `needs` and templates know it by. }
    run: { <<: *text, description: A shell script. It is never templated; use `env`. }
    command:
      type: [string, array]
      items: *text
      description: A program and its arguments, as templates, with no shell.
    http: { $ref: "#/definitions/http" }
    llm: { $ref: "#/definitions/llm" }
    models: { <<: *texts, description: "Providers that the command may call, under the run's budget." }
    timeout: { <<: *duration, description: The time limit of one try. }
    attempts: { <<: *count, description: "Tries that it gets at once, over `step_attempts`." }
    with: { type: object, description: "Its own inputs, which its templates read as `with.NAME`." }
    expects: { <<: *schemas, description: A JSON Schema for each name under `with`. }
  - &one_action [{ required: [run] }, { required: [command] }, { required: [http] }, { required: [llm] }]
  - &patience
    timeout: { <<: *duration, description: The step fails after waiting this long. }
    give_up_at: &dated_time { $ref: "#/definitions/dated_time" }
  - &approvers
    by: { <<: *texts, description: "People, or group:NAME. Default: anyone who may approve." }
    self: { type: boolean, description: "With true, whoever asked for the run may approve it." }
  - &trigger
    date: { type: string, description: "A template for the date that its runs are for." }
    id: { type: string, description: "It keeps its history while this stays. Default: KIND-N." }
    name: { type: string, maxLength: 120, description: What people call it. }
    inputs: { type: object, description: Values for the workflow's inputs. }
    model: { <<: *model, description: "The model of its runs, over the workflow's." }
    policy: { $ref: "#/definitions/trigger_policy" }
  - &timing
    cron:
      <<: *texts
      description: Five fields, or six with seconds first; one expression or a list.
      examples: ["0 9 * * 1-5", "@daily"]
    every: { <<: *duration, description: "A true interval, counted from `start`." }
    between:
      type: string
      description: "With `every`: it starts afresh each day at the first time. Both ends are included."
      examples: ["09:00-17:00", "22:00-06:00"]
    hourly: { $ref: "#/definitions/hourly" }
    at: { <<: *texts, description: 1 to 20 times of day., examples: ["09:00"] }
    days: { <<: *day_names, description: "With `at` or `between`: days of the week." }
    month_days: { <<: *day_numbers, description: "With `at`: days of the period; -1 is the last." }
    business_days:
      { <<: *day_numbers, description: "With `at`: business days of the period; -1 is the last." }
    period:
      description: "What `month_days` and `business_days` count in. Default: month."
      anyOf: [{ enum: [week, month, quarter, year] }, { $ref: "#/definitions/fiscal_year" }]
    rrule:
      type: string
      description: An RFC 5545 rule, daily or longer, with `start` as its DTSTART.
      examples: ["FREQ=MONTHLY;BYDAY=1SA"]
    once: { type: string, description: One slot., examples: ["2027-03-01T09:00"] }
    market: { $ref: "#/definitions/market" }
    timezone: { <<: *zone, description: "Default: the workflow's, else the exchange's, else UTC." }
    calendar: { $ref: "#/definitions/calendar" }
    start: { type: string, description: "No slot is earlier: a date, a local time or an instant." }
    end: { type: string, description: No slot is later. A date includes the whole day. }
  - &policy
    missed:
      enum: [skip, once, all]
      description: "Slots found late, as after downtime. Default: once; skip for a market."
    late_after: { <<: *duration, description: "How late a slot must be to be missed. Default: 5m." }
    start_within:
      { <<: *duration, description: A run not started this long after its slot ends missed. }
    jitter: { <<: *duration, description: "Delays each slot by a fixed, random part of this." }
    overlap:
      enum: [skip, forbid, allow, replace, queue, keep_latest]
      description: "While an earlier run is active. Default: skip; queue for webhooks and after."
    max_queued: { <<: *count, description: "Waiting runs of one trigger. Default: 1000." }
    confirm:
      description: Each run waits for approval.
      anyOf: [{ type: boolean }, { $ref: "#/definitions/approvers" }]
    confirm_within: { <<: *duration, description: "How long it waits for that. Default: 24h." }
    uncertain: { enum: [skip, review], description: "A monitor's uncertain match. Default: skip." }
    cooldown: { <<: *duration, description: The least time between two starts. }
    max_per_hour: { <<: *count, description: Starts in any rolling hour. }
    max_per_day: { <<: *count, description: Starts in any rolling 24 hours. }
    max_parallel_steps: { <<: *count, description: "Steps of one run at once. Default: 4." }
    budget: { $ref: "#/definitions/budget" }
    schema_gating:
      { type: boolean, description: "Fails a step whose `with` does not fit. Default: true." }
    step_attempts: { <<: *count, description: "Tries that a step gets at once. Default: 1." }
    retries: { type: integer, minimum: 0, description: "Further attempts of the run. Default: 0." }
    retry_delay: { <<: *duration, description: "The wait before the first retry. Default: 30s." }
    backoff:
      enum: [fixed, linear, exponential]
      description: "How that wait grows. Default: exponential."
    max_retry_delay: { <<: *duration, description: "The longest wait. Default: 1d." }
    timeout: { <<: *duration, description: "The time limit of a run, retries and waits included." }
    step_timeout: { <<: *duration, description: The time limit of one try of a step. }
    disable_after:
      type: integer
      minimum: 0
      description: "Failures in a row that disable a trigger; 0 is never. Default: 100."
    alert: { <<: *texts, description: Targets told of every run that does not succeed. }
    dead_letter:
      <<: *texts
      description: Targets told of runs that fail, time out, pass their budget or are interrupted.
    deadline: { $ref: "#/definitions/deadline" }

<<: *closed
required: [steps]
patternProperties:
  ^x-: { description: "Ignored: a place for YAML anchors." }
properties:
  <<: [*concurrency, *process]
  $schema: { type: string, description: Where an editor finds this schema. }
  name: { type: string, description: "Default: the file's name without its ending." }
  project: { type: string, description: "What it shares secrets and an allowance with." }
  description: { type: string, description: What it is for. }
  timezone: { <<: *zone, description: "The zone of schedules that name none, and of templates." }
  model: { <<: *model, description: The model of `llm` steps that name none. }
  inputs: { <<: *schemas, description: "A JSON Schema each; required unless it has a default." }
  "on": { $ref: "#/definitions/on" }
  policy: { $ref: "#/definitions/policy" }
  files: { <<: *texts, description: "Files, folders or patterns beside this file, which each run gets in its folder." }
  runs_on: { <<: *texts, description: The labels that a node needs to take its runs. }
  run_window:
    description: When its runs may start. Leaving it out keeps the saved one; null removes it.
    anyOf: [{ $ref: "#/definitions/run_window" }, { type: "null" }]
  steps:
    description: Each follows the one above it, unless it has `needs`.
    anyOf: [{ type: array, minItems: 1, items: &step { $ref: "#/definitions/step" } }, *step]
  finally:
    description: Steps that run once, in order, however a started run ends.
    anyOf: [{ type: array, items: *step }, *step]
  outputs: { type: object, description: Templates for what a parent run gets from this one. }
  date: { type: string, description: "A template for the date that a run is for. Default: its slot's." }

definitions:
  step:
    <<: *closed
    description: One of `run`, `command`, `http`, `llm`, `stop`, `wait`, `approval` and `workflow`.
    oneOf:
      - required: [run]
      - required: [command]
      - required: [http]
      - required: [llm]
      - required: [stop]
      - required: [wait]
      - required: [approval]
      - required: [workflow]
    properties:
      <<: *action
      needs: { <<: *texts, description: "The steps that it waits for; [] starts at once." }
      if: { <<: *text, description: It is skipped unless this expression is true. }
      artifacts: { <<: *texts, description: "Files, folders or patterns to keep with the run." }
      retry: { type: boolean, description: "With false it is never executed twice." }
      for_each:
        type: [array, string]
        description: A list, or a template that gives one. The step executes once for each `item`.
      max_parallel: { <<: *count, description: "Items at once. Default: `max_parallel_steps`." }
      attempt_delay: { <<: *duration, description: The wait between tries. }
      allow_failure: { type: boolean, description: "With true the run goes on if it fails." }
      save: { type: object, description: "Templates that its success saves, for `state.NAME`." }
      give_up_at: *dated_time
      stop: { <<: *text, description: "Ends the run as skipped, with this message." }
      wait: { $ref: "#/definitions/wait" }
      approval: { $ref: "#/definitions/approval" }
      workflow: { $ref: "#/definitions/child" }
  wait:
    <<: *closed
    type: [string, object]
    description: Waits for one of `for`, `until`, `file`, `probe` and `workflows`.
    properties:
      <<: *patience
      for: { <<: *duration, description: A length of time. }
      until: *dated_time
      file: { type: string, description: A path or a pattern that a file must match. }
      stable: { <<: *duration, description: "How long the files must be unchanged. Default: 10s." }
      probe: { $ref: "#/definitions/probe" }
      match: { <<: *text, description: An expression over the probe's `output`. }
      every: { <<: *duration, description: "The wait between probes. Default: 1m." }
      workflows: { <<: *texts, description: Workflows that must succeed for this run's date. }
  approval:
    <<: *closed
    type: [string, object]
    description: Waits until somebody approves. A rejection ends the run.
    properties:
      <<: [*patience, *approvers]
      message: { type: string, description: "What the approver is asked, as a template." }
      inputs: { <<: *schemas, description: A JSON Schema for each value that the approver fills in. }
  approvers:
    <<: *closed
    description: Who may approve.
    properties: *approvers
  child:
    <<: *closed
    type: [string, object]
    description: Runs another workflow for the same date, and waits for its end.
    required: [name]
    properties:
      name: { type: string, description: The workflow to run. }
      inputs: { type: object, description: "Values for its inputs, as templates." }
  dated_time:
    <<: *closed
    type: [string, object]
    description: A local time, counted from the run's date.
    examples: ["22:00"]
    required: [at]
    properties: &dated_time
      at: { type: string, description: The time of day. }
      days: { type: integer, description: Days after the run's date. }
      business_days: { type: integer, description: Business days after the run's date. }
      skip_on: { <<: *calendars, description: Calendars whose days are not business days. }
      weekend: { <<: *day_names, description: "Never business days. Default: sat, sun." }
  deadline:
    <<: *closed
    type: [string, object]
    description: When each expected run must have succeeded. It warns, and stops nothing.
    examples: ["06:00"]
    properties:
      <<: *dated_time
      within: { type: string, description: A length of time from the slot., examples: [20m] }
      notify: { <<: *texts, description: Targets told when it is at risk or missed. }
  probe:
    <<: *closed
    description: The step that a monitor or a wait executes again and again.
    oneOf: *one_action
    properties: *action
  http:
    <<: *closed
    description: An HTTP request. Anything but 2xx fails.
    required: [url]
    properties:
      url: { type: string, description: A template whose values are percent-encoded. }
      method:
        type: string
        examples: [GET, POST, PUT, PATCH, DELETE]
        description: "Default: POST with a body, else GET."
      query: { type: object, description: Query parameters. A list repeats its name. }
      headers: { type: object, additionalProperties: *text, description: Request headers. }
      json: { description: "A JSON body. A lone {{ }} keeps its type." }
      body: { <<: *text, description: A text body. }
  llm:
    <<: *closed
    description: A call to a language model.
    required: [prompt]
    properties:
      prompt: { type: string, description: "The user's message, as a template." }
      system: { type: string, description: "The system message, as a template." }
      model: { <<: *model, description: "Default: the trigger's, else the workflow's." }
      max_output_tokens: { <<: *count, description: The longest reply. }
      schema: { type: object, description: The JSON Schema of a structured reply. }

  "on":
    <<: *closed
    description: What starts its runs.
    properties:
      schedule:
        description: Times.
        anyOf: [{ type: array, items: &schedule { $ref: "#/definitions/schedule" } }, *schedule]
      webhook:
        description: Authenticated HTTP requests.
        anyOf: [{ type: array, items: &webhook { $ref: "#/definitions/webhook" } }, *webhook]
      monitor:
        description: Probes whose output meets a condition.
        anyOf: [{ type: array, items: &monitor { $ref: "#/definitions/monitor" } }, *monitor]
      after:
        description: The endings of other workflows' runs.
        anyOf: [{ type: array, items: &after { $ref: "#/definitions/after" } }, *after]
  schedule:
    <<: *closed
    description: Exactly one timing, and the days that it avoids.
    properties: { <<: [*trigger, *timing] }
  webhook:
    <<: *closed
    description: Takes POST /hooks/WORKFLOW/ID.
    required: [secret]
    properties:
      <<: *trigger
      secret: { type: string, description: The name of the secret that verifies deliveries. }
      verify: { enum: [standard, github, bearer], description: "How. Default: standard." }
  monitor:
    <<: *closed
    description: Probes at each slot, and starts a run when `match` turns true.
    required: [probe, match]
    properties:
      <<: [*trigger, *timing]
      probe: { $ref: "#/definitions/probe" }
      match: { <<: *text, description: An expression over the probe's `output`. }
      uncertain: { <<: *text, description: "If this is true too, the match is uncertain." }
      fire: { enum: [change, always], description: "With always, at every match." }
  after:
    <<: *closed
    description: Starts a run when one of another workflow ends, or several have succeeded for a date.
    oneOf: [{ required: [workflow] }, { required: [all] }]
    properties:
      <<: *trigger
      workflow: { type: string, description: The workflow to follow. }
      all: { <<: *texts, description: The workflows that must all succeed for one date. }
      status: { <<: *texts, description: "Default: succeeded.", examples: [succeeded, failed] }
  hourly:
    <<: *closed
    description: Every hour.
    properties:
      minute: { type: integer, minimum: 0, maximum: 59, description: Minutes past the hour. }
  fiscal_year:
    <<: *closed
    description: The periods of a year of 52 or 53 weeks.
    required: [weeks, year_ends]
    oneOf: [{ required: [nearest] }, { required: [last_in] }]
    properties:
      weeks:
        type: [array, integer, string]
        items: *count
        description: The weeks in each period of a quarter, 13 in all.
        examples: [[4, 4, 5]]
      year_ends: { type: string, description: The day of the week that ends the year., examples: [sat] }
      nearest: { type: string, description: The year ends on the one nearest this day., examples: ["01-31"] }
      last_in: { type: [string, integer], description: The year ends on the last one in this month., examples: [sep] }
  market:
    <<: *closed
    description: An exchange's bell, or a filter on another timing.
    required: [when]
    properties:
      when:
        enum: [open, close, trading_days, hours]
        description: open and close are bells; trading_days and hours are filters.
      exchange:
        { type: string, description: "An ISO 10383 code. Default: XNYS.", examples: [XNYS, XLON] }
      offset: { type: string, description: How long after the bell., examples: [-15m, 30m] }
  calendar:
    <<: *closed
    description: Which days are blocked, and what becomes of a slot on one.
    properties:
      skip_on: { <<: *calendars, description: The calendars whose days are blocked. }
      only_on: { <<: *calendars, description: Only the days that one of these lists have slots. }
      shift:
        enum: [none, next_business_day, previous_business_day]
        description: "Where a blocked slot goes. Default: none, so it is skipped."
      weekend: { <<: *day_names, description: "Never business days. Default: sat, sun." }

  policy:
    <<: *closed
    description: The rules for its runs.
    properties: { <<: [*policy, *concurrency] }
  trigger_policy:
    <<: *closed
    description: Key by key over the workflow's policy.
    properties: *policy
  budget:
    <<: *closed
    type: [object, integer]
    description: The most that one run may use, retries included. A trigger keeps the workflow's other caps, and 0 removes one.
    properties:
      input_tokens: { type: integer, minimum: 0, description: Tokens sent to models. }
      output_tokens: { type: integer, minimum: 0, description: Tokens that models reply with. }
      cost: { type: [number, string], minimum: 0, description: US dollars. }

  run_window:
    <<: *closed
    description: Opening hours for runs.
    properties:
      time_zone: { <<: *zone, description: "The zone of its times. Default: the workflow's." }
      regular_hours:
        description: The periods of an ordinary week.
        anyOf: [{ type: array, items: &regular { $ref: "#/definitions/regular_hours" } }, *regular]
      special_hours:
        description: Dates whose hours replace the regular ones.
        anyOf: [{ type: array, items: &special { $ref: "#/definitions/special_hours" } }, *special]
      closed_on: { <<: *calendars, description: Calendars on whose days it is closed. }
  regular_hours:
    <<: *closed
    type: [string, object]
    description: A period that ends later on its own day, or on the next.
    examples: ["mon-fri 07:00-17:00"]
    required: [active_start_day, active_start_time, active_end_day, active_end_time]
    properties:
      active_start_day: { type: string, description: The day it opens., examples: [MONDAY] }
      active_start_time: &time { $ref: "#/definitions/time" }
      active_end_day: { type: string, description: The day it closes., examples: [MONDAY] }
      active_end_time: *time
  special_hours:
    <<: *closed
    description: Either dated or recurring.
    properties:
      label: { type: string, description: What people call it. }
      start_date: &date { $ref: "#/definitions/date" }
      end_date: *date
      recurrence: { type: string, description: An RFC 5545 rule., examples: ["FREQ=YEARLY"] }
      recurrence_start: *date
      active: { type: boolean, description: "True opens its dates, and needs both times." }
      active_start_time: *time
      active_end_time: *time
  time:
    <<: *closed
    type: [string, object]
    description: A local time of day.
    properties:
      hours: { type: integer, minimum: 0, maximum: 23, description: "Default: 0." }
      minutes: { type: integer, minimum: 0, maximum: 59, description: "Default: 0." }
  date:
    <<: *closed
    type: [string, object]
    description: A local date.
    required: [year, month, day]
    properties:
      year: { type: integer, description: Such as 2027. }
      month: { type: integer, minimum: 1, maximum: 12, description: January is 1. }
      day: { type: integer, minimum: 1, maximum: 31, description: Of the month. }
