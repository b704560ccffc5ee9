# The example pipeline on librdkafka's mock cluster. It needs neither Java nor Python.

command_demo() {
    (($# == 0)) || wrong_usage "demo takes no arguments."
    build_for_use headrace headrace-demo
    demo_storage=$(mktemp -d -t headrace-demo.XXXXXX)
    trap 'rm -rf "$demo_storage"' EXIT
    "$root/build/bench/headrace-demo" "$root/build/headrace" \
        "$root/docs/examples/spend_per_card.sql" "$demo_storage" 10
}
