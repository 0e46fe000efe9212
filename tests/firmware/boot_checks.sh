#!/bin/sh
# Runs inside the guest that boot.py builds, and then turns it off.
PATH=/bin:/usr/local/bin:/opt/vap-edge/bin

finish() {
    journalctl --no-pager -o short-monotonic -u vap-edge -u vap-edge-transcribe | grep -v '  File "'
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

# once WHAT COMMAND...: the command must succeed at the first try.
once() {
    what=$1
    shift
    "$@" || finish "FAILED: $what"
    echo "ok: $what"
}

property() { systemctl show --value -p "$1" vap-edge.service; }
has() { property "$1" | grep -q "$2"; }
journal_has() { journalctl -u vap-edge -p "$1" | grep -q "$2"; }
hears() { vap-edge status --check | grep -q '"frames": [1-9]'; }

# As under apport.
echo '|/checks/save-core' >/proc/sys/kernel/core_pattern
sh -c 'ulimit -c 0; kill -ABRT $$' 2>/dev/null
check "a core limit of 0 does not stop a piped dump" test -s /run/core
rm /run/core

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
once "the kill left no core dump" test ! -e /run/core

transcriber_says() { journalctl -u vap-edge-transcribe | grep -q "$1"; }
systemctl start vap-edge-transcribe.service
check "the transcriber names the setting that it lacks" transcriber_says socket.share_audio
printf '[socket]\nshare_audio = true\n' >>/etc/vap-edge/config.toml
systemctl restart vap-edge.service
check "with that, the sandboxed transcriber hears the service" transcriber_says "hearing the service"
check "it reports that the recogniser is down" transcriber_says "is down"
python -c "import os, socket, time; os.umask(0); server = socket.socket(socket.AF_UNIX); \
server.bind('/run/recogniser'); server.listen(); time.sleep(600)" &
check "it reaches the recogniser once that has started" transcriber_says "has recovered"
systemctl stop vap-edge-transcribe.service

# Real drivers, under the names in the profiles. Only snd-aloop has the ReSpeaker's six channels.
once "snd-dummy loads" modprobe snd-dummy enable=1,1 id=Device,Speaker fake_buffer=0
once "snd-aloop loads" modprobe snd-aloop enable=1,1 id=Loopback,ArrayUAC10
chgrp audio /dev/snd/* && chmod 660 /dev/snd/* # udev's job
mkdir -p /etc/alsa/conf.d
for profile in /checks/profiles/*.conf; do
    name=${profile##*/}
    systemctl stop vap-edge.socket vap-edge.service
    rm -f /etc/alsa/conf.d/*
    grep -q '^pcm.vap_mic ' "$profile" || cp /checks/profiles/usb-microphone.conf /etc/alsa/conf.d
    cp "$profile" /etc/alsa/conf.d
    sed -n 's/^#   //p' "$profile" >/etc/vap-edge/config.toml
    once "$name wakes its reader once a period" python /checks/boot_capture.py /etc/vap-edge/config.toml
    systemctl start vap-edge.service
    check "the sandboxed service hears through $name" hears
    case $name in
    shared-*) once "a recognizer records beside it" arecord -q -D vap_mic_shared -f S16_LE -r 16000 -d 1 /run/a.wav ;;
    esac
    once "it has had no fault" has StatusText Listening
done

# What the service does on a board with cores off.
mkdir -p /etc/systemd/system/vap-edge.service.d
cat >/etc/systemd/system/vap-edge.service.d/copy.conf <<'END'
[Service]
ExecStartPre=/opt/vap-edge/bin/python -c "from vap_edge.model.backends.offline_cores import *; \
    load_with_online_cores(); import onnxruntime; assert 'memfd:onnxruntime' in open('/proc/self/maps').read()"
END
systemctl daemon-reload
once "the sandbox lets ONNX Runtime load from memory" systemctl restart vap-edge.service

systemctl stop vap-edge.socket vap-edge.service
check "SIGTERM stops it" has ActiveState '^inactive'
check "it exits cleanly" has Result '^success'
finish "ALL CHECKS PASSED"
