#!/usr/bin/env bash
# Tests and times inbounds on this machine's GPU: run.sh [STEP...]
#
#   test      the integration tests, and the tour
#   memcheck, racecheck, initcheck, synccheck
#             the GPU tests under that tool of compute-sanitizer
#   python    the Python tests
#   overhead  what the Python package costs on the host
#   peers     time the Python package and the peers, into peers.json
#   bench     the benchmark, into benchmark.json, beside peers.json if there is one
#
# The Python steps need PyTorch, CuPy, SciPy and pytest.
# The default is `test bench`. Every step runs, and the status is 1 if any failed.
set -u
cd "$(dirname "$0")" || exit
export INBOUNDS_DEVICE=${INBOUNDS_DEVICE:-cuda} INBOUNDS_REQUIRE_GPU=1

sanitize() {
    # The child processes only start and exit, and racecheck would take hours over the large arrays.
    local skipped=()
    [[ $1 == racecheck ]] && skipped=(--skip large::)
    compute-sanitizer --tool "$1" --target-processes application-only --error-exitcode 1 \
        ./integration --quiet ::gpu "${skipped[@]}"
}

with_wheel() {
    [[ -d site ]] || python3 -m zipfile --extract ./*.whl site || return
    INBOUNDS_DEVICE='' PYTHONPATH=$PWD/site${PYTHONPATH:+:$PYTHONPATH} python3 "$@"
}

step() {
    case $1 in
    test) ./integration --quiet && ./tour ;;
    memcheck | racecheck | initcheck | synccheck) sanitize "$1" ;;
    python) with_wheel -m pytest -q tests ;;
    overhead) with_wheel overhead.py ;;
    peers) ./benchmark --list | with_wheel peers.py >peers.tmp && mv peers.tmp peers.json ;;
    bench)
        local peers=()
        [[ -f peers.json ]] && peers=(--peers peers.json)
        ./benchmark --unchecked unchecked.ptx --json benchmark.json "${peers[@]}"
        ;;
    *) echo "unknown step: $1" >&2 && false ;;
    esac
}

[[ $# -gt 0 ]] || set -- test bench
status=0
for name in "$@"; do
    echo "== $name"
    step "$name" || status=1
done
exit $status
