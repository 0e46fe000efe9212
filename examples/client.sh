#!/bin/bash
# Act on the service's decisions from a shell. It needs socat and jq.
# Usage: examples/client.sh [SOCKET]
set -euo pipefail
socket=${1:-/run/vap-edge/events.sock}

# With ignoreeof, socat goes on listening after it has sent the one request.
echo '{"type": "subscribe", "frames": false}' |
    socat STDIO,ignoreeof "UNIX-CONNECT:\"$socket\"" |
    jq --unbuffered --raw-output '"\(.type) \(.t)"' |
    while read -r type t; do
        case $type in
        hello) echo "connected" ;;
        take_turn) echo "$t s: speak" ;;
        duck) echo "$t s: lower the volume" ;;
        resume) echo "$t s: restore the volume" ;;
        yield_turn) echo "$t s: stop" ;;
        esac
    done
