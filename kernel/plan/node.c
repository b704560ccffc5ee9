#include "kernel/plan/node.h"

hr_node *hr_node_new(hr_arena *arena, hr_node_kind kind, hr_node *input, const hr_type *schema,
                     hr_place place) {
    hr_node *node = schema == NULL ? NULL : HR_ARENA_NEW(arena, hr_node, 1);
    if (node == NULL) return NULL;
    node->kind = kind;
    node->place = place;
    node->schema = schema;
    node->usage = &hr_usage_all;
    node->streaming = input != NULL && input->streaming;
    node->input = input;
    node->depth = input != NULL ? input->depth + 1 : 1;
    return node;
}

const char *hr_node_name(hr_node_kind kind) {
    static const char *const names[] = {
        [HR_NODE_SCAN] = "scan",         [HR_NODE_PROJECT] = "project",
        [HR_NODE_FILTER] = "filter",     [HR_NODE_WATERMARK] = "watermark",
        [HR_NODE_EXPECT] = "expect",     [HR_NODE_AGGREGATE] = "aggregate",
        [HR_NODE_GENERATE] = "generate", [HR_NODE_LOOKUP] = "lookup",
        [HR_NODE_UNION] = "union",       [HR_NODE_DEDUP] = "deduplicate",
        [HR_NODE_JOIN] = "join",         [HR_NODE_SORT] = "sort",
        [HR_NODE_OVER] = "over",
    };
    return names[kind];
}

const char *hr_node_operator(const hr_node *node) {
    const bool has_sessions =
        node->kind == HR_NODE_AGGREGATE && node->aggregate.time == HR_TIME_SESSION;
    return has_sessions ? "session" : hr_node_name(node->kind);
}

uint32_t hr_node_key_count(const hr_node *node) {
    switch (node->kind) {
    case HR_NODE_AGGREGATE: return node->aggregate.key_count;
    case HR_NODE_DEDUP: return node->dedup.key_count;
    case HR_NODE_LOOKUP:
    case HR_NODE_JOIN: return node->join.key_count;
    case HR_NODE_OVER: return node->over.key_count;
    default: return 0;
    }
}

bool hr_node_uses_watermark(const hr_node *node) {
    switch (node->kind) {
    case HR_NODE_AGGREGATE: return node->aggregate.expires;
    case HR_NODE_DEDUP: return node->dedup.time_column != HR_NO_COLUMN;
    case HR_NODE_JOIN:
        return node->join.time_columns[0] != HR_NO_COLUMN ||
               node->join.time_columns[1] != HR_NO_COLUMN;
    default: return false;
    }
}

int64_t hr_node_lag_us(const hr_node *node) {
    int64_t lag_us = 0;
    for (int side = 0; node->kind == HR_NODE_JOIN && side < 2; side++)
        if (node->join.lifetimes_us[side] != HR_NEVER)
            lag_us = HR_MAX(lag_us, node->join.lifetimes_us[side]);
    return lag_us;
}

hr_node *hr_node_source_of(const hr_node *node, uint32_t *column) {
    if (node->kind == HR_NODE_SCAN || node->kind == HR_NODE_PROJECT ||
        node->kind == HR_NODE_AGGREGATE || node->kind == HR_NODE_UNION)
        return NULL;
    const uint32_t key_count = hr_node_key_count(node),
                   passed = node->input->schema->field_count - key_count;
    hr_node *source = node->input;
    if (*column >= passed) {
        source = hr_node_other(node);
        if (source == NULL) return NULL;
        *column -= passed;
    }
    *column += key_count;
    return source;
}

const hr_node *hr_node_find(const hr_node *node, hr_node_test test, const void *context) {
    if (node == NULL || test(node, context)) return node;
    const hr_node *found = hr_node_find(node->input, test, context);
    return found != NULL ? found : hr_node_find(node->second, test, context);
}
