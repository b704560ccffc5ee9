# The unit tests, and the end-to-end tests on each event loop.

same_on_any_loop=(tests/install tests/python
    tests/e2e/test_{bench,python,dev_kafka,demo,project,cast,csv,schemas,time_zone,validation,views}
    tests/e2e/test_{endurance,file_mistakes,query_changes,kafka_security,http,page,group_{changes,frozen,queries,status}}
    tests/e2e/test_conformance.py::test_{recorded_queries,a_wrong,list_excuses}
    tests/e2e/test_kafka_crash.py::test_kills_across_broker_restarts)

# io_uring_setup has the same number on every architecture.
io_uring_is_allowed() {
    "$python" -c 'import ctypes, sys
sys.exit(ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) < 0)'
}

# Starts a broker for all the tests to share, unless one is given, and stops it on exit.
share_broker() {
    [[ -z ${HEADRACE_TEST_BROKER-} ]] || return 0
    local thrifty='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'
    HEADRACE_KAFKA_JAVA_OPTIONS=${HEADRACE_KAFKA_JAVA_OPTIONS-$thrifty} start_broker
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

build_for_tests() {
    local preset=$1
    need_build_packages "${test_packages[@]}"
    case $preset in
        clang) need_packages clang:clang ;;
        tsan) need_packages clang:clang libclang-rt-dev ;;
        current-rdkafka) need_current_rdkafka ;;
    esac
    need_parquet
    need_interpreter
    # Downloads leave the processors free, so they go on during the build.
    (
        need_python test
        need_kafka
        [[ $preset != release ]] || need_browser
    ) &
    say "Building ($preset)"
    configure "$preset"
    compile "$(build_folder "$preset")"
    wait $!
    need_python test
    need_kafka
    compile_python
}

# They choose their event loops themselves.
run_unit_tests() {
    local left_out=()
    say "Unit tests ($1)"
    if [[ $1 == tsan ]]; then
        say "The tests of the API, damage, restores, columns and SQL stress are slow here, and left out"
        say "So is that of takeovers, as ThreadSanitizer allows no threads after its fork"
        left_out=(--exclude-regex '^(api|damage|restore|sql_stress|columns|takeover)_test$')
    fi
    if [[ $1 == clang ]]; then
        say "The crash tests try the same code many times over, and are left out"
        left_out=(--exclude-regex 'crash_test$')
    fi
    quietly ctest --test-dir "$(build_folder "$1")" --parallel $(($(nproc) + 1)) --no-tests=error \
        --output-on-failure "${left_out[@]}"
}

# run_end_to_end_tests PRESET LOOP [PYTEST_ARGUMENT...]: an empty LOOP means both.
run_end_to_end_tests() {
    local preset=$1 loops=(io_uring epoll) loop not_again=()
    if [[ -n $2 ]]; then loops=("$2"); fi
    shift 2
    if [[ ${loops[0]} == io_uring ]] && ! io_uring_is_allowed; then
        say "io_uring is denied here, so only the epoll loop can be tested"
        loops=(epoll)
    fi
    if (($# == 0)); then not_again=("${same_on_any_loop[@]/#/--deselect=}" -m "not picks_loop"); fi
    if [[ $preset == [at]san ]]; then
        say "A sanitizer has its own allocator, so the tests of resident memory are left out"
        set -- --deselect tests/e2e/test_memory.py "$@"
    fi
    if [[ $preset != release ]]; then
        say "The tests of Python, installing, the harness and the page run in the release build only"
        set -- --ignore=tests/install --ignore=tests/python \
            --ignore-glob='*/e2e/test_'{python,bench,page}'*' "$@"
    elif ! find_browser; then
        say "chromium or chromedriver is not on PATH, so the tests of the page are left out"
        set -- --ignore=tests/e2e/test_page.py "$@"
    fi
    share_broker
    cd "$root"
    # Otherwise each worker would compile all the tests for itself. The run reports any error.
    PYTHONDONTWRITEBYTECODE='' pytest --collect-only "$@" &>/dev/null || true
    for loop in "${loops[@]}"; do
        say "End-to-end tests ($preset, $loop)"
        if [[ $loop != "${loops[0]}" ]] && ((${#not_again[@]} > 0)); then
            say "Tests that name their own loops do not run again, nor do these, which depend" \
                "little on the loop: ${same_on_any_loop[*]}"
            set -- "${not_again[@]}" "$@"
        fi
        # Most of a test's time is spent waiting, so more of them run than there are cores.
        HEADRACE_EVENT_LOOP=$loop HEADRACE_BIN=$(build_folder "$preset")/headrace \
            pytest --quiet --numprocesses 6 --dist worksteal "$@"
    done
}

command_test() {
    local preset=release loop='' only=''
    while [[ ${1-} =~ ^--(preset|loop|only)$ ]]; do
        (($# > 1)) || wrong_usage "$1 needs a value."
        printf -v "${1#--}" %s "$2"
        shift 2
    done
    [[ $only =~ ^(build|unit|e2e)?$ ]] || wrong_usage "--only takes build, unit or e2e."
    build_for_tests "$preset"
    [[ $only != build ]] || return 0
    [[ $only == e2e ]] || run_unit_tests "$preset"
    [[ $only == unit ]] || run_end_to_end_tests "$preset" "$loop" "$@"
    say "All tests passed ($preset${only:+, $only only})"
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

command_endure() {
    local minutes=${1-20}
    [[ $# -le 1 && $minutes =~ ^[1-9][0-9]*$ ]] || wrong_usage "endure takes a number of minutes."
    build_for_use headrace
    need_python test
    need_kafka
    cd "$root"
    say "Running a pipeline through faults for $minutes minutes"
    HEADRACE_ENDURE_SECONDS=$((minutes * 60)) \
        pytest --quiet -rP --show-capture=log tests/e2e/test_endurance.py
}

command_differ() {
    build_for_use headrace
    need_python spark
    need_java
    python "$root/tests/conformance/differ_sql.py" --headrace "$root/build/headrace" \
        --answers "$root/build/spark-answers" "$@"
}
