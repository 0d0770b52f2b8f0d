#!/usr/bin/env bash
# Tests and times inbounds on this machine's GPU: run.sh [STEP...]
#
#   test      the integration tests, and the tour
#   memcheck, racecheck, initcheck, synccheck
#             the GPU tests under that tool of compute-sanitizer
#   python    the Python tests, except those that compile kernels or run ONNX
#   overhead  what the Python package costs on the host
#   loaded    time kernels from `inbounds.load`, beside Triton's
#   networks  time the lookups as networks call them, and torchvision's RAFT
#   images    time `inbounds.signal` and `inbounds.ndimage`, beside CuPy's and on the CPU beside SciPy's
#   corners   time the inputs that are easily slow, on the GPU and on the CPU
#   rendering time the differentiable steps of rendering
#   peers     time the Python package and the peers, into peers.json
#   cpu       time the correlation layer on the CPU, beside spatial-correlation-sampler's
#   bench     the benchmark, into benchmark.json, beside peers.json if there is one
#
# The Python steps need PyTorch, torchvision, CuPy, SciPy, Dask, tqdm, Triton, spatial-correlation-sampler, pytest,
# hypothesis and a C compiler. No test is skipped here: one that lacks something fails.
# MESHES may name a folder with koala.obj and spot.obj, for the z-buffer's workloads.
# The default is `test bench`. Every step runs, and the status is 1 if any failed.
set -u
meshes=()
[[ -n ${MESHES:-} ]] && meshes=(--meshes "$(realpath "$MESHES")")
cd "$(dirname "$0")" || exit
export INBOUNDS_DEVICE=${INBOUNDS_DEVICE:-cuda} INBOUNDS_REQUIRE_GPU=1
export INBOUNDS_FAKE_DRIVER=$PWD/libfake_cuda.so

sanitize() {
    # The tests' child processes only start and exit, so they are not traced.
    compute-sanitizer --tool "$1" --target-processes application-only --error-exitcode 1 \
        ./integration --quiet "${@:2}"
}

racecheck_one() {
    local log
    # A name that matches no test would otherwise pass.
    if ! log=$(sanitize racecheck --exact "$1" 2>&1) || [[ $log != *"ok. 1 passed"* ]]; then
        echo "FAILED $1: $log"
        return 1
    fi
    echo "ok $1: ${log##*SUMMARY: }"
}

# Racecheck is slow, so each test gets a process. The one that fills the card runs alone, and the
# arrays of 2^32 elements are left out.
racecheck() {
    export -f sanitize racecheck_one
    racecheck_one memory::running_out_is_an_error::gpu || return
    ./integration --list ::gpu --skip large:: --skip running_out | sed 's/: test$//' |
        xargs -P "$(nproc)" -n 1 bash -c 'racecheck_one "$0"'
}

with_wheel() {
    [[ -d site ]] || python3 -m zipfile --extract ./*.whl site || return
    INBOUNDS_DEVICE='' PYTHONPATH=$PWD/site${PYTHONPATH:+:$PYTHONPATH} python3 "$@"
}

step() {
    case $1 in
    test) ./integration --quiet && ./tour ;;
    memcheck | synccheck) sanitize "$1" ::gpu ;;
    # The tool is not reliable with several threads: see docs/safety.md.
    initcheck) sanitize "$1" ::gpu --test-threads 1 ;;
    racecheck) racecheck ;;
    python) with_wheel -m pytest -q host/python/tests -m 'not compiles' --ignore host/python/tests/test_onnx.py ;;
    loaded) with_wheel host/bench/loaded.py examples.kernels ;;
    networks) with_wheel host/bench/networks.py ;;
    images) with_wheel host/bench/images.py && with_wheel host/bench/images.py --cpu ;;
    corners) with_wheel host/bench/corners.py && with_wheel host/bench/corners.py --cpu ;;
    rendering) ./benchmark --list "${meshes[@]}" z-buffer | with_wheel host/bench/rendering.py ;;
    overhead) with_wheel host/bench/overhead.py ;;
    peers) ./benchmark --list "${meshes[@]}" | with_wheel host/bench/peers.py >peers.tmp && mv peers.tmp peers.json ;;
    cpu) with_wheel host/bench/peers.py --cpu ;;
    bench)
        local peers=()
        [[ -f peers.json ]] && peers=(--peers peers.json)
        ./benchmark --unchecked unchecked.ptx --json benchmark.json "${peers[@]}" "${meshes[@]}"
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
