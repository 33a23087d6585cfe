#!/usr/bin/env bash
# Lists the accounts in $PRICES, unless the run's date is no later than $1.
set -euo pipefail
if [[ $SEXTON_DATE > $1 ]]; then
    cut -d, -f1 "$PRICES"
fi
