# The end-to-end benchmark harness, whose driver is bench/driver.

command_bench() {
    need_python bench
    if [[ ! " $* " =~ \ (-h|--help)\  ]]; then
        if [[ " $*" != *" --build"* ]]; then
            need_parquet
            build_for_use headrace headrace-load
        fi
        if [[ ! " $*" =~ \ --broker[\ =] ]]; then
            need_kafka
            start_broker
            set -- --broker "$broker_address" "$@"
        fi
    fi
    PYTHONPATH=$root/bench python -m driver "$@"
}
