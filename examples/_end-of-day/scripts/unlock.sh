#!/usr/bin/env bash
# A real one would release the ledger's lock.
set -euo pipefail
echo "Unlocked after a run that ended $1."
