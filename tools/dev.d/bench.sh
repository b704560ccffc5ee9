# The end-to-end benchmark harness, whose driver is bench/driver.

command_bench() {
    need_python bench
    if [[ " $* " =~ \ --librdkafka[\ =]current\  ]]; then
        has micromamba || die "--librdkafka current needs micromamba."
        make_once "$cache/current-rdkafka" fetch_current_rdkafka
        export HEADRACE_CURRENT_RDKAFKA=$cache/current-rdkafka/prefix/lib
    fi
    if [[ ! " $* " =~ \ (-h|--help|--list)\  && ! ${1-} =~ ^(compare|report)$ ]]; then
        local needs_broker
        needs_broker=$(PYTHONPATH=$root/bench python -m driver --ask-for-broker "$@")
        if [[ " $*" != *" --build"* ]]; then
            need_parquet
            build_for_use headrace headrace-{load,sockets,cost,embedded}
        fi
        if [[ $needs_broker == yes ]]; then
            need_kafka
            start_broker
            set -- --broker "$broker_address" --broker-pid "$broker_pid" "$@"
        fi
    fi
    PYTHONPATH=$root/bench python -m driver "$@"
}

command_bench_sql() {
    need_python bench
    build_for_use headrace-queries
    PYTHONPATH=$root/bench python -m queries "$@"
}
