# The distribution's packages.

need_java() {
    command -v java >/dev/null || die "Kafka needs Java 17 or later."
}

need_maven() {
    command -v mvn >/dev/null || die "Fetching Kafka needs Maven."
}
