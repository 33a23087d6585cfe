#!/usr/bin/env bash
# Writes a receipt for $1. A real one would call the bank.
set -euo pipefail
mkdir -p receipts
echo "Paid $1 for $SEXTON_DATE." | tee "receipts/$SEXTON_DATE.txt"
