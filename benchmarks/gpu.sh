#!/usr/bin/env bash
# Builds, tests and times gna on a machine with a GPU. Downloads nothing.
#
#     benchmarks/gpu.sh [build] [tests] [sanitize] [benchmarks] [scaling] [maps]     (default: all)
#
# Needs CMake, Ninja, Eigen, GoogleTest, the CUDA toolkit, and a Python ($PYTHON) that finds
# pybind11, pytest and gna's dependencies, through PYTHONPATH if need be. $PEERS names the folder
# of the programs to compare with, $MAPS one that keeps the maps' toys and figures, and
# $GNA_STT_DATA that of PandaRoot's straw tube sample.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

python=${PYTHON:-python3}
build=$PWD/build/gpu
export PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
failures=()

attempt() { "$@" || failures+=("$*"); }

stage_build() {
    cmake -S . -B "$build" -G Ninja -DGNA_CUDA=ON -DPython_EXECUTABLE="$(command -v "$python")" &&
        cmake --build "$build" || exit
}

stage_tests() {
    # Without a usable GPU its tests would skip, and seem to pass.
    attempt "$python" -m gna info --device cuda
    attempt "$build/gna_tests" --gtest_brief=1
    attempt "$python" -m pytest -q
}

stage_sanitize() {
    # gna checks every call itself, and some tests provoke a refusal. All its kernels have one
    # name, which leaves out those of cuBLAS and cuSOLVER.
    local tool
    for tool in memcheck racecheck; do
        attempt compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no \
            --kernel-name kne=kernel "$build/gna_tests" --gtest_filter='*Gpu*' --gtest_brief=1
    done
    attempt compute-sanitizer --error-exitcode 1 --report-api-errors no --kernel-name kne=kernel \
        "$python" -m pytest -q tests/models/test_{stt_devices,tpc_tracker_devices,tpc_chain}.py \
        -k "same_bits or only_steps"
}

stage_benchmarks() {
    local script
    attempt "$python" benchmarks/dayabay.py --device cuda ${PEERS:+--peers "$PEERS"}
    attempt "$python" benchmarks/toys.py --device cuda ${PEERS:+--peers "$PEERS"}
    for script in oscillation appearance juno sampling straws radar overhead crossover; do
        attempt "$python" "benchmarks/$script.py" --device cuda
    done
    for script in digitizer tpc_tracks; do
        attempt "$python" "benchmarks/$script.py" --device cuda --profile
    done
}

stage_scaling() {
    attempt "$python" benchmarks/toys.py --threads "$(nproc)"
    attempt "$python" benchmarks/straws.py --threads "$(nproc)"
    attempt "$python" benchmarks/radar.py --parts resident peers file
}

stage_maps() {
    attempt "$python" benchmarks/maps.py --device cuda --threads "$(nproc)" ${MAPS:+--keep "$MAPS"}
}

stages=(build tests sanitize benchmarks scaling maps)
(($#)) || set -- "${stages[@]}"
for stage; do
    if ! declare -F "stage_$stage" >/dev/null; then
        echo "Unknown stage \"$stage\": choose from ${stages[*]}." >&2
        exit 2
    fi
done
for stage; do
    printf '\n== %s (at %d s)\n' "$stage" "$SECONDS"
    "stage_$stage"
done

if ((${#failures[@]})); then
    printf 'FAILED: %s\n' "${failures[@]}" >&2
    exit 1
fi
