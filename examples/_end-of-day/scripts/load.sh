#!/usr/bin/env bash
# Prints the amount of account $1 in file $2. A real one would load it into a database.
set -euo pipefail
amount=$(awk -F, -v account="$1" '$1 == account { print $2 }' "$2")
if ! [[ $amount =~ ^[0-9]+$ ]]; then
    echo "$1 has no valid amount: $amount" >&2
    exit 1
fi
echo "$amount"
