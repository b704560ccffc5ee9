"""Runs workloads against engines on real Kafka. docs/benchmarks.md gives the method."""
