#include "kernel/plan/outline.h"

typedef struct walk {
    hr_buffer scans, keyed;
    hr_outline *out;
} walk;

static void visit(walk *self, const hr_node *node, const hr_node *watermark) {
    if (node->kind == HR_NODE_WATERMARK) watermark = node;
    if (node->input != NULL) visit(self, node->input, watermark);
    if (node->second != NULL) visit(self, node->second, watermark);
    if (node->kind == HR_NODE_SCAN)
        hr_buffer_append(&self->scans, &(hr_outline_scan){node, watermark},
                         sizeof(hr_outline_scan));
    if (!hr_node_is_keyed(node)) return;
    hr_buffer_append(&self->keyed, (const void *)&node, sizeof(hr_node *));
    self->out->uses_watermark |= hr_node_uses_watermark(node);
    self->out->can_be_saved &= node->kind != HR_NODE_SORT && node->kind != HR_NODE_OVER;
}

bool hr_outline_of(hr_arena *arena, const hr_node *root, hr_outline *out) {
    walk self = {{.arena = arena}, {.arena = arena}, out};
    *out = (hr_outline){.can_be_saved = true};
    visit(&self, root, NULL);
    out->scans = HR_BUFFER_ITEMS(&self.scans, hr_outline_scan);
    out->scan_count = (uint32_t)HR_BUFFER_COUNT(&self.scans, hr_outline_scan);
    out->keyed = HR_BUFFER_ITEMS(&self.keyed, const hr_node *);
    out->keyed_count = (uint32_t)HR_BUFFER_COUNT(&self.keyed, const hr_node *);
    return !self.scans.failed && !self.keyed.failed;
}
