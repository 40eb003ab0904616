#!/usr/bin/env bash
# Runs a test program where it can make and change networks, and touch none of the machine.
set -euo pipefail
source tests/system/cases.sh
source tests/system/namespaces.sh
isolate "$@"
exec "$@"
