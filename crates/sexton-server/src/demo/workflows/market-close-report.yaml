name: market-close-report
project: trading
description: A model's summary of the day, a quarter of an hour after New York closes.
model: openai/gpt-5
on:
  schedule:
    - id: close
      market: { when: close, offset: 15m }
policy:
  budget: { cost: 0.50 }
steps:
  - id: prices
    run: |
      echo "Fetching closing prices for 140 holdings"
      sleep 1
      echo "All 140 have a closing price"
  # A real workflow has an `llm` step here. This one reports a call that it does not make.
  - id: summarise
    run: |
      echo "Asking for a summary of 140 holdings and 62 headlines"
      sleep 3
      echo '{"input_tokens": 148800, "output_tokens": 12400, "cost": 0.31}' >> "$SEXTON_USAGE"
      echo "The summary has 5 sections"
  - id: publish
    run: |
      echo "Published to the desk's page"
