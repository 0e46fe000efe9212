#!/bin/sh
# Install vap-edge as a systemd service. It is safe to run again, which is how to upgrade.
set -eu

usage() {
    cat <<'END'
usage: install.sh [--board NAME] [--gpu] [--metrics] [--transcribe URI] [--no-package]
                  [--python FILE] [--root DIR]
       install.sh --uninstall [--root DIR]

  --board NAME   start from the config in boards/NAME.toml
  --gpu          let the service use the GPU, and the system's TensorRT
  --metrics      let the service listen on loopback, for Prometheus
  --transcribe URI
                 get words from the Wyoming recogniser at tcp://HOST:PORT or unix:///PATH
  --no-package   leave the Python environment in /opt/vap-edge as it is
  --python FILE  make that environment from this Python, not /usr/bin/python3
  --root DIR     install under DIR, as for a system image, and start nothing
  --uninstall    remove everything but an edited config and the vap-edge user

Later runs keep the board, the Python, --gpu, --metrics and --transcribe.
To drop one, uninstall first.
END
}

fail() {
    echo "install.sh: error: $*" >&2
    exit 1
}

here=$(cd "$(dirname "$0")" && pwd)
python='' board='' root='' recogniser='' gpu=false metrics=false package=true uninstall=false
while [ $# -gt 0 ]; do
    case $1 in
    --board | --python | --root | --transcribe)
        [ -n "${2:-}" ] || fail "$1 needs a value (see --help)"
        case $1 in
        --board) board=$2 ;;
        --python) python=$(command -v -- "$2") || fail "there is no Python at '$2': give --python its path" ;;
        --root) root=$(realpath -m -- "$2") ;;
        --transcribe) recogniser=$2 ;;
        esac
        shift
        ;;
    --gpu) gpu=true ;;
    --metrics) metrics=true ;;
    --no-package) package=false ;;
    --uninstall) uninstall=true ;;
    -h | --help) usage && exit 0 ;;
    *) fail "unknown option '$1' (see --help)" ;;
    esac
    shift
done

units=$root/etc/systemd/system
drop_ins=$units/vap-edge.service.d
transcriber=vap-edge-transcribe.service
environment=$root/opt/vap-edge
link=$root/usr/local/bin/vap-edge
config=$root/etc/vap-edge/config.toml
# The config as it was shipped. While the two are the same, the user has made no edit to keep.
shipped=$config.default

preset=$here/systemd/config.toml
if [ -n "$board" ]; then
    preset=$here/boards/$board.toml
    [ -f "$preset" ] ||
        fail "no board '$board': choose from $(find "$here/boards" -name '*.toml' -printf '%f\n' | sed 's/\.toml$//' | sort | xargs)"
fi
# matches PATTERN: the whole of the recogniser's address does. Nothing else is safe to write into a unit.
matches() { printf %s "$recogniser" | grep -qzxE "$1"; }
if [ -z "$recogniser" ]; then
    :
elif matches 'unix:///(tmp|var/tmp|home|root|run/user)/.*'; then
    fail "the sandbox hides the folder of $recogniser: put the recogniser's socket in a folder of /run"
elif matches 'unix:///[[:alnum:]/._+@-]+'; then
    address=''
elif matches 'tcp://localhost:[0-9]+|tcp://([0-9]{1,3}\.){3}[0-9]{1,3}:[0-9]+|tcp://\[[[:xdigit:]:]+\]:[0-9]+'; then
    address=$(echo "$recogniser" | sed 's|^tcp://||; s|:[0-9]*$||' | tr -d '[]')
elif matches 'tcp://[[:alnum:]._-]+:[0-9]+'; then
    address=any # a name's address may change, and must be looked up
else
    fail "--transcribe needs a recogniser's address: give tcp://HOST:PORT or unix:///PATH"
fi
[ -n "$root" ] || [ "$(id -u)" -eq 0 ] || fail "this changes system files: run it with sudo"
command -v systemctl >/dev/null || fail "there is no systemd here: start \`vap-edge run\` from your own init system"
umask 022

running() { [ -z "$root" ] && [ -d /run/systemd/system ]; }
edited() { [ -e "$config" ] && ! cmp -s "$config" "$shipped"; }
# pycuda compiles against the CUDA toolkit, which sudo leaves off the path.
pip_install() {
    PATH=$PATH:/usr/local/cuda/bin "$environment/bin/python" -m pip install --disable-pip-version-check --quiet "$@"
}

if $uninstall; then
    if [ -e "$units/$transcriber" ]; then
        if running; then systemctl stop $transcriber; fi
        systemctl --quiet ${root:+"--root=$root"} disable $transcriber
    fi
    if [ -e "$units/vap-edge.service" ]; then
        if running; then systemctl stop vap-edge.socket vap-edge.service; fi
        systemctl --quiet ${root:+"--root=$root"} disable vap-edge.socket vap-edge.service
    fi
    if edited; then echo "Kept your edited $config" >&2; else rm -f "$config"; fi
    if [ "$(readlink "$link")" = /opt/vap-edge/bin/vap-edge ]; then rm "$link"; fi
    rm -f "$units/vap-edge.service" "$units/vap-edge.socket" "$drop_ins/10-gpu.conf" "$drop_ins/10-metrics.conf" \
        "$units/$transcriber" "$units/$transcriber.d/10-recogniser.conf" "$units/$transcriber.d/10-tcp.conf" \
        "$root/etc/sysusers.d/vap-edge.conf" "$shipped"
    if [ -e "$environment/pyvenv.cfg" ]; then
        (cd "$environment" && rm -rf bin include lib lib64 share pyvenv.cfg .gitignore)
    fi
    rm -rf "$root/var/cache/vap-edge"
    rmdir "$environment" "$drop_ins" "$units/$transcriber.d" "$root/etc/vap-edge" 2>/dev/null || true
    if running; then systemctl daemon-reload; fi
    exit 0
fi

if [ -e "$drop_ins/10-gpu.conf" ]; then gpu=true; fi
if $package; then
    # The one that it has, or the system's own: the sandbox can't see one that lives in a home folder.
    earlier=$(realpath -e -q "$environment/bin/python") || earlier=''
    python=${python:-${earlier:-/usr/bin/python3}}
    # venv would keep the links to another.
    if [ -n "$earlier" ] && [ "$earlier" != "$(realpath "$python")" ]; then rm "$environment"/bin/python*; fi
    "$here/../tools/apt-install" python3 python3-venv python3-dev gcc libc6-dev libasound2-dev
    if $gpu; then
        "$here/../tools/apt-install" g++
        "$python" -m venv --system-site-packages "$environment"
        extras=alsa,tensorrt
    else
        "$python" -m venv "$environment"
        extras=alsa
    fi
    # JetPack 6's pip lets the system's old packages into every build, ours and pycuda's.
    pip_install 'pip>=24'
    pip_install "$here/..[$extras]"
fi
mkdir -p "$(dirname "$link")"
[ -e "$link" ] || [ -L "$link" ] || ln -s /opt/vap-edge/bin/vap-edge "$link"

if [ -z "$board" ] && [ -e "$shipped" ]; then
    [ -e "$config" ] || cp "$shipped" "$config"
else
    if edited; then
        echo "Kept your edited $config. The preset is in $shipped" >&2
    else
        install -D -m 644 "$preset" "$config"
    fi
    install -m 644 "$preset" "$shipped"
fi

install -D -m 644 "$here/systemd/sysusers.conf" "$root/etc/sysusers.d/vap-edge.conf"
systemd-sysusers ${root:+"--root=$root"} vap-edge.conf
install -D -m 644 -t "$units" "$here/systemd/vap-edge.service" "$here/systemd/vap-edge.socket"
if $gpu; then install -D -m 644 "$here/systemd/gpu.conf" "$drop_ins/10-gpu.conf"; fi
if $metrics; then install -D -m 644 "$here/systemd/metrics.conf" "$drop_ins/10-metrics.conf"; fi
systemctl --quiet ${root:+"--root=$root"} enable vap-edge.socket vap-edge.service

if [ -n "$recogniser" ]; then
    mkdir -p "$units/$transcriber.d"
    printf '[Service]\nEnvironment=RECOGNISER=%s\n' "$recogniser" >"$units/$transcriber.d/10-recogniser.conf"
    rm -f "$units/$transcriber.d/10-tcp.conf"
    if [ -n "$address" ]; then
        { cat "$here/systemd/transcribe-tcp.conf" && echo "IPAddressAllow=$address"; } >"$units/$transcriber.d/10-tcp.conf"
    fi
fi
if [ -e "$units/$transcriber.d/10-recogniser.conf" ]; then
    install -m 644 -t "$units" "$here/systemd/$transcriber"
    systemctl --quiet ${root:+"--root=$root"} enable $transcriber
    grep -qE '^[^#]*share_audio *= *true' "$config" ||
        echo "The recogniser gets no audio until $config has share_audio = true under [socket]." >&2
fi

if running; then
    systemctl daemon-reload
    systemctl restart vap-edge.service || fail "the service did not start: see \`journalctl -u vap-edge\`"
    if [ -e "$units/$transcriber" ]; then systemctl restart $transcriber; fi
fi
echo "Installed. The config is $config. Users in the group vap-edge can connect." >&2
