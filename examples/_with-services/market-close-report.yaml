description: Researches a watchlist after each New York close, for 25 cents a day at most.

# It needs OPENAI_API_KEY on the server, two secrets, a target, and your own hosts in the URLs:
#   sexton secrets set MARKET_DATA_KEY --project research
#   sexton secrets set REPORTS_TOKEN --project research
#   sexton targets set research-slack kind=slack --secret url
project: research
model: openai/gpt-5-mini

inputs:
  tickers: { type: array, items: { type: string }, minItems: 1 }

on:
  schedule:
    # Holidays have no run, and on a half day it follows the early close.
    - id: after-the-bell
      market: { exchange: XNYS, when: close, offset: 20m }
      inputs: { tickers: [AAPL, MSFT, NOK] }

policy:
  budget: { cost: 0.25 } # for the whole run, with its parallel calls and its retries
  retries: 2
  retry_delay: 5m
  timeout: 1h
  disable_after: 5
  dead_letter: [research-slack]

steps:
  - id: quotes
    http:
      url: https://market-data.example.com/v1/closes
      query:
        symbols: "{{ inputs.tickers | join(',') }}"
        date: "{{ trigger.scheduled_for | date }}"
      headers: { Authorization: "Bearer {{ secrets.MARKET_DATA_KEY }}" }

  # If the feed is empty, these two fail before they cost anything.
  - id: movers
    needs: [quotes]
    with: &closes { closes: "{{ steps.quotes.output.body.closes }}" }
    expects: &some-closes { closes: { type: array, minItems: 1 } }
    llm:
      prompt: "Which of these moved most today, and by how much? {{ with.closes }}"
      max_output_tokens: 3000

  - id: risks
    needs: [quotes]
    with: *closes
    expects: *some-closes
    llm:
      prompt: "What in these figures deserves a second look tomorrow? {{ with.closes }}"
      max_output_tokens: 3000

  - id: report
    needs: [movers, risks]
    llm:
      system: You write for a portfolio manager. Use only the figures that you are given.
      prompt: |
        Movers: {{ steps.movers.output }}
        Risks: {{ steps.risks.output }}
      max_output_tokens: 4000
      schema:
        type: object
        properties: { headline: { type: string }, summary: { type: string } }
        required: [headline, summary]

  - id: publish
    http:
      url: https://reports.example.com/daily
      headers: { Authorization: "Bearer {{ secrets.REPORTS_TOKEN }}" }
      json:
        date: "{{ trigger.scheduled_for | date }}"
        report: "{{ steps.report.output }}"
