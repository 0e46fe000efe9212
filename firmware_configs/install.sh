#!/bin/sh
# Install vap-edge as a systemd service. It is safe to run again, which is how to upgrade.
set -eu

usage() {
    cat <<'END'
usage: install.sh [--board NAME] [--gpu] [--metrics] [--no-package] [--python FILE] [--root DIR]
       install.sh --uninstall [--root DIR]

  --board NAME   start from the config in boards/NAME.toml
  --gpu          let the service use the GPU, and the system's TensorRT
  --metrics      let the service listen on loopback, for Prometheus
  --no-package   leave the Python environment in /opt/vap-edge as it is
  --python FILE  make that environment from this Python, not /usr/bin/python3
  --root DIR     install under DIR, as for a system image, and start nothing
  --uninstall    remove everything but an edited config and the vap-edge user

Later runs keep the board, the Python, --gpu and --metrics. To drop one, uninstall first.
END
}

fail() {
    echo "install.sh: error: $*" >&2
    exit 1
}

here=$(cd "$(dirname "$0")" && pwd)
python='' board='' root='' gpu=false metrics=false package=true uninstall=false
while [ $# -gt 0 ]; do
    case $1 in
    --board | --python | --root)
        [ -n "${2:-}" ] || fail "$1 needs a value (see --help)"
        case $1 in
        --board) board=$2 ;;
        --python) python=$(command -v -- "$2") || fail "there is no Python at '$2': give --python its path" ;;
        --root) root=$(realpath -m -- "$2") ;;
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
    if [ -e "$units/vap-edge.service" ]; then
        if running; then systemctl stop vap-edge.socket vap-edge.service; fi
        systemctl --quiet ${root:+"--root=$root"} disable vap-edge.socket vap-edge.service
    fi
    if edited; then echo "Kept your edited $config" >&2; else rm -f "$config"; fi
    if [ "$(readlink "$link")" = /opt/vap-edge/bin/vap-edge ]; then rm "$link"; fi
    rm -f "$units/vap-edge.service" "$units/vap-edge.socket" "$drop_ins/10-gpu.conf" "$drop_ins/10-metrics.conf" \
        "$root/etc/sysusers.d/vap-edge.conf" "$shipped"
    if [ -e "$environment/pyvenv.cfg" ]; then
        (cd "$environment" && rm -rf bin include lib lib64 share pyvenv.cfg .gitignore)
    fi
    rm -rf "$root/var/cache/vap-edge"
    rmdir "$environment" "$drop_ins" "$root/etc/vap-edge" 2>/dev/null || true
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

if running; then
    systemctl daemon-reload
    systemctl restart vap-edge.service || fail "the service did not start: see \`journalctl -u vap-edge\`"
fi
echo "Installed. The config is $config. Users in the group vap-edge can connect." >&2
