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
    return node;
}

const char *hr_node_name(hr_node_kind kind) {
    static const char *const names[] = {
        [HR_NODE_SCAN] = "scan",     [HR_NODE_PROJECT] = "project",
        [HR_NODE_FILTER] = "filter", [HR_NODE_WATERMARK] = "watermark",
        [HR_NODE_EXPECT] = "expect", [HR_NODE_AGGREGATE] = "aggregate",
    };
    return names[kind];
}

const hr_node *hr_node_scan(const hr_node *node) {
    while (node->input != NULL) node = node->input;
    return node;
}
