#!/bin/sh
# Runs inside the guest that boot.py builds, and then turns it off.
PATH=/bin:/usr/local/bin

finish() {
    journalctl --no-pager -o short-monotonic -u vap-edge | grep -v '  File "'
    echo "$1"
    systemctl reboot -ff
}

# check WHAT COMMAND...: the command must succeed within five minutes or so.
check() {
    what=$1 tries=0
    shift
    until "$@" >/dev/null 2>&1; do
        tries=$((tries + 1))
        [ $tries -lt 120 ] || finish "FAILED: $what"
        sleep 2
    done
    echo "ok: $what"
}

property() { systemctl show --value -p "$1" vap-edge.service; }
has() { property "$1" | grep -q "$2"; }
journal_has() { journalctl -u vap-edge -p "$1" | grep -q "$2"; }
hears() { vap-edge status --check | grep -q '"frames": [1-9]'; }

systemctl start vap-edge.socket
vap-edge listen >/run/heard &
check "a client's connection starts the service, which becomes ready" has ActiveState '^active'
check "with no microphone, the status text shows a fault" has StatusText 'Fault: device_lost'
check "the journal has it as a warning" journal_has warning device_lost
sleep 25
check "the fault outlasts the watchdog's period with no restart" has NRestarts '^0$'

touch /run/plugged
check "plugging it in ends the fault" has StatusText Listening
check "the sandboxed service runs the model" hears

kill -STOP "$(property MainPID)"
check "the watchdog kills a frozen service" journal_has warning 'Watchdog timeout'
check "systemd restarts it" has NRestarts '^1$'
check "it becomes ready again" has ActiveState '^active'
check "it hears again" hears
greeted_twice() { [ "$(grep -c hello /run/heard)" -ge 2 ]; }
check "the client has reconnected" greeted_twice

systemctl stop vap-edge.socket vap-edge.service
check "SIGTERM stops it" has ActiveState '^inactive'
check "it exits cleanly" has Result '^success'
finish "ALL CHECKS PASSED"
