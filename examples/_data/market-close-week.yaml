# A scenario for the market-close report: Thanksgiving week, with a day on which the model runs on.
from: 2027-11-22T00:00:00Z
until: 2027-11-27T00:00:00Z
steps:
  report:
    - { takes: 20s, input_tokens: 2400, output_tokens: 900, cost: 0.03 }
    - { takes: 2m, input_tokens: 2400, output_tokens: 4000, cost: 0.25 }
    - { takes: 20s, input_tokens: 2400, output_tokens: 900, cost: 0.03 }
