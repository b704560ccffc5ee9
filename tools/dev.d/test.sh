# The unit tests and the end-to-end tests, on each event loop.

# io_uring_setup has the same number on every architecture.
io_uring_is_allowed() {
    "$python" -c 'import ctypes, sys
sys.exit(ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) < 0)'
}

# Starts a broker for all the tests to share, unless one is given, and stops it on exit.
share_broker() {
    [[ -z ${HEADRACE_TEST_BROKER-} ]] || return 0
    HEADRACE_KAFKA_JAVA_OPTIONS=${HEADRACE_KAFKA_JAVA_OPTIONS--XX:TieredStopAtLevel=1} start_broker
    export HEADRACE_TEST_BROKER=$broker_address
}

fetch_current_rdkafka() {
    say "Fetching conda-forge's librdkafka"
    quietly micromamba create --yes --prefix "$1/prefix" --override-channels --channel conda-forge \
        librdkafka
}

need_current_rdkafka() {
    has micromamba || die "The current-rdkafka preset needs micromamba."
    make_once "$cache/current-rdkafka" fetch_current_rdkafka
    export CMAKE_PREFIX_PATH=$cache/current-rdkafka/prefix${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
}

command_test() {
    local preset=release loops=(io_uring epoll) folder loop
    while [[ ${1-} == --preset || ${1-} == --loop ]]; do
        (($# > 1)) || wrong_usage "$1 needs a value."
        if [[ $1 == --preset ]]; then preset=$2; else loops=("$2"); fi
        shift 2
    done
    need_build_packages "${test_packages[@]}"
    case $preset in
        clang) need_packages clang:clang ;;
        current-rdkafka) need_current_rdkafka ;;
    esac
    need_parquet
    need_python test
    need_kafka

    say "Building ($preset)"
    folder=$(build_folder "$preset")
    configure "$preset"
    compile "$folder"

    if [[ ${loops[0]} == io_uring ]] && ! io_uring_is_allowed; then
        say "io_uring is denied here, so only the epoll loop can be tested"
        loops=(epoll)
    fi
    if [[ $preset == [at]san ]]; then
        say "A sanitizer has its own allocator, so the tests of resident memory are left out"
        set -- --deselect tests/e2e/test_memory.py "$@"
    fi
    share_broker
    cd "$root"
    for loop in "${loops[@]}"; do
        export HEADRACE_EVENT_LOOP=$loop HEADRACE_BIN=$folder/headrace
        say "Unit tests ($preset, $loop)"
        quietly ctest --test-dir "$folder" --parallel "$(nproc)" --no-tests=error --output-on-failure
        say "End-to-end tests ($preset, $loop)"
        # Most of a test's time is spent waiting, so more of them run than there are cores.
        pytest --quiet --numprocesses 4 --dist worksteal "$@"
    done
    say "All tests passed ($preset)"
}

command_soak() {
    local kills=${1-1000}
    [[ $# -le 1 && $kills =~ ^[1-9][0-9]*$ ]] || wrong_usage "soak takes a number of kills."
    build_for_use headrace
    need_python test
    need_kafka
    share_broker
    cd "$root"
    say "Killing a pipeline $kills times"
    HEADRACE_KILLS=$kills HEADRACE_SEED=${HEADRACE_SEED-$RANDOM} \
        pytest --quiet -rP --show-capture=log tests/e2e/test_kafka_crash.py::test_kills
}

command_differ() {
    build_for_use headrace
    need_python spark
    need_java
    python "$root/tests/conformance/differ_sql.py" --headrace "$root/build/headrace" \
        --answers "$root/build/spark-answers" "$@"
}
