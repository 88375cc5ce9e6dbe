#!/usr/bin/env bash
# Builds, tests and times gna on a machine with a GPU. Downloads nothing.
#
#     benchmarks/gpu.sh [build] [tests] [sanitize] [benchmarks]     (default: all)
#
# Needs CMake, Ninja, Eigen, GoogleTest, the CUDA toolkit, and a Python ($PYTHON) that finds
# pybind11, pytest and gna's dependencies, through PYTHONPATH if need be. $PEERS names the folder
# of the programs to compare with, and $GNA_STT_DATA that of PandaRoot's straw tube sample.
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

# One process at a time: under these tools, each launch waits a time slice for every other process.
# gna checks every call itself, and some tests provoke a refusal. All its kernels have one name, which
# leaves out those of NVIDIA's libraries. For a backtrace on the host, the tools take Python's lock
# inside the driver's, which can hang. A child process that measures its own memory runs unchecked.
# Racecheck loses track of launches that overlap from several threads, so they block.
stage_sanitize() {
    local tool checked
    for tool in memcheck racecheck; do
        checked=(compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no
            --kernel-name kne=kernel --show-backtrace device --target-processes application-only)
        [[ $tool == racecheck ]] && checked+=(--force-blocking-launches)
        attempt "${checked[@]}" "$build/gna_tests" --gtest_filter='*Gpu*' --gtest_brief=1
        attempt "${checked[@]}" "$python" -m pytest -q -m gpu
    done
}

stage_benchmarks() {
    attempt "$python" benchmarks/everything.py ${PEERS:+--peers "$PEERS"} \
        ${GNA_NEUTRINO_DATA:+--neutrino-data "$GNA_NEUTRINO_DATA"}
}

stages=(build tests sanitize benchmarks)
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
