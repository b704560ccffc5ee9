#include "io/kafka/membership.h"

#include <inttypes.h>

#include "io/kafka/topics.h"
#include "kernel/base/thread.h"

/* A member hears of a rebalance in the answer to a heartbeat, so this adds to each hand-over. */
#define HEARTBEAT_MS "200"
#define CLIENT_PREFIX "headrace-member-"
#define RIVAL_POLL_US (500 * HR_MILLISECOND)

typedef struct member {
    hr_membership *membership;
    hr_arena arena;
    hr_kafka_settings settings;
    const char *group_id, *client_prefix;
    hr_kafka_client *client;
    rd_kafka_topic_partition_list_t *revoked; /* What Kafka waits to get back, or NULL. */
    bool is_leaving, has_subscribed, has_checked;
} member;

static void note_tenures(member *self, const rd_kafka_topic_partition_list_t *shards,
                         hr_tenure tenure) {
    for (int i = 0; i < shards->cnt; i++)
        if ((uint32_t)shards->elems[i].partition < self->membership->shard_count)
            self->membership->tenures[shards->elems[i].partition] = tenure;
}

void hr_kafka_release_shards(void *opened) {
    member *self = opened;
    if (self->revoked == NULL) return;
    note_tenures(self, self->revoked, HR_TENURE_NONE);
    rd_kafka_error_destroy(rd_kafka_incremental_unassign(self->client->handle, self->revoked));
    rd_kafka_topic_partition_list_destroy(self->revoked);
    self->revoked = NULL;
}

/* Inside a poll. The rebalance waits for a revocation's answer, and heartbeats go on meanwhile. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                         rd_kafka_topic_partition_list_t *shards, void *client) {
    member *self = ((hr_kafka_client *)client)->owner;
    if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        for (int i = 0; i < shards->cnt; i++) shards->elems[i].offset = RD_KAFKA_OFFSET_END;
        rd_kafka_error_destroy(rd_kafka_incremental_assign(handle, shards));
        rd_kafka_pause_partitions(handle, shards);
        note_tenures(self, shards, HR_TENURE_HELD);
        self->membership->is_admitted = true;
        return;
    }
    note_tenures(self, shards,
                 rd_kafka_assignment_lost(handle) ? HR_TENURE_LOST : HR_TENURE_RECALLED);
    if (self->revoked == NULL) self->revoked = rd_kafka_topic_partition_list_new(shards->cnt);
    for (int i = 0; i < shards->cnt; i++)
        rd_kafka_topic_partition_list_add(self->revoked, shards->elems[i].topic,
                                          shards->elems[i].partition);
    if (self->is_leaving) hr_kafka_release_shards(self);
}

/* Whether the group has a member with another storage folder. Without an answer there is none. */
static bool has_rival(const member *self) {
    const struct rd_kafka_group_list *list;
    if (rd_kafka_list_groups(self->client->handle, self->group_id, &list,
                             (int)(self->membership->session_us / 4 / HR_MILLISECOND)) != 0)
        return false;
    bool is_found = false;
    for (int i = 0; i < list->group_cnt; i++)
        for (int j = 0; j < list->groups[i].member_cnt; j++)
            is_found |= strncmp(list->groups[i].members[j].client_id, self->client_prefix,
                                strlen(self->client_prefix)) != 0;
    rd_kafka_group_list_destroy(list);
    return is_found;
}

static hr_status refuse_rival(const member *self, hr_error *err) {
    (void)HR_FAIL(err, HR_ERR_CHECKPOINT, "group \"%s\" has members with another storage folder",
                  self->membership->group);
    return hr_error_hint(err, "Give all members one shared folder as --storage, and each pipeline "
                              "a group of its own.");
}

/* One that was killed stays listed until its session is over. */
static hr_status outwait_rivals(const member *self, hr_error *err) {
    const int64_t deadline_us = hr_now_us() + self->membership->session_us + HR_SECOND;
    while (has_rival(self)) {
        if (hr_now_us() >= deadline_us) return refuse_rival(self, err);
        hr_sleep_us(RIVAL_POLL_US);
    }
    return HR_OK;
}

static hr_status open_consumer(member *self, hr_error *err) {
    const hr_membership *membership = self->membership;
    hr_arena *arena = &self->arena;
    self->group_id = hr_arena_printf(arena, "headrace-%s", membership->group);
    self->client_prefix =
        hr_arena_printf(arena, CLIENT_PREFIX "%016" PRIx64 "-", membership->storage_id);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    const char *const properties[][2] = {
        {"group.id", self->group_id},
        {"client.id", hr_arena_printf(arena, "%s%s", self->client_prefix, membership->member)},
        {"partition.assignment.strategy", "cooperative-sticky"},
        {"heartbeat.interval.ms", HEARTBEAT_MS},
        {"session.timeout.ms",
         hr_arena_printf(arena, "%" PRId64, membership->session_us / HR_MILLISECOND)},
        {"auto.offset.reset", "latest"}};
    hr_kafka_settings settings = self->settings;
    for (size_t i = 0; i < HR_COUNT_OF(properties) && !arena->failed; i++)
        hr_kafka_settings_force(arena, &settings, properties[i][0], properties[i][1]);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    const hr_kafka_client_config config = {&settings, .continuous = true,
                                           .rebalanced = on_rebalance};
    HR_TRY(hr_kafka_client_open(&config, &self->client, err));
    self->client->owner = self;
    rd_kafka_poll_set_consumer(self->client->handle);
    return HR_OK;
}

static hr_status subscribe(member *self, hr_error *err) {
    const hr_membership *membership = self->membership;
    const hr_status read =
        hr_kafka_settings_read(&self->arena, HR_KAFKA_CONSUMER, membership->options,
                               membership->settings, hr_nowhere(), &self->settings, err);
    if (read != HR_OK) {
        if (hr_option_find(membership->settings, "kafka.bootstrap.servers") != NULL) return read;
        (void)HR_FAIL(err, HR_ERR_QUERY,
                      "a group needs Kafka, but no flow reads from it, and no setting names it");
        return hr_error_hint(err, "Add --conf kafka.bootstrap.servers=host:port.");
    }
    const char *topic = hr_arena_printf(&self->arena, HR_KAFKA_OWN_PREFIX "%s-shards-%" PRIu32,
                                        membership->group, membership->shard_count);
    if (topic == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_kafka_topic_create(
        (hr_kafka_own_topic){&self->settings, topic, membership->shard_count}, err));
    HR_TRY(open_consumer(self, err));
    HR_TRY(outwait_rivals(self, err));
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
    const rd_kafka_resp_err_t code = rd_kafka_subscribe(self->client->handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    self->has_subscribed = code == 0;
    return code == 0 ? HR_OK
                     : HR_FAIL(err, HR_ERR_IO, "cannot join the Kafka group \"%s\": %s",
                               self->group_id, rd_kafka_err2str(code));
}

hr_status hr_kafka_join(hr_membership *membership, void **out, hr_error *err) {
    member *self = HR_NEW(member, 1);
    if (self == NULL) return HR_FAIL_MEMORY(err);
    self->membership = membership;
    const hr_status status = subscribe(self, err);
    if (status == HR_OK)
        *out = self;
    else
        hr_kafka_leave(self);
    return status;
}

/* librdkafka deals with all others by joining again. */
static hr_status judge(const member *self, rd_kafka_resp_err_t code, hr_error *err) {
    const char *hint = NULL;
    switch (code) {
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
        hint = "Set headrace.sessionTimeout within the broker's group.min.session.timeout.ms and "
               "group.max.session.timeout.ms.";
        break;
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        hint = "This client needs the right to read that group, and the topics whose names start "
               "with \"" HR_KAFKA_OWN_PREFIX "\".";
        break;
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
    case RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED:
    case RD_KAFKA_RESP_ERR__FATAL: hint = "Check who else is in that group."; break;
    default: return HR_OK;
    }
    (void)HR_FAIL(err, HR_ERR_IO, "cannot join the Kafka group \"%s\": %s", self->group_id,
                  rd_kafka_err2str(code));
    return hr_error_hint(err, "%s", hint);
}

hr_status hr_kafka_poll_group(void *opened, int64_t timeout_us, hr_error *err) {
    member *self = opened;
    rd_kafka_message_t *message =
        rd_kafka_consumer_poll(self->client->handle, (int)(timeout_us / HR_MILLISECOND));
    const rd_kafka_resp_err_t code = message != NULL ? message->err : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (message != NULL) rd_kafka_message_destroy(message);
    /* Two that start at once pass the first check, so each looks again before its first shard. */
    if (self->membership->is_admitted && !self->has_checked && has_rival(self))
        return refuse_rival(self, err);
    self->has_checked |= self->membership->is_admitted;
    return judge(self, code, err);
}

void hr_kafka_leave(void *opened) {
    member *self = opened;
    self->is_leaving = true;
    hr_kafka_release_shards(self);
    if (self->has_subscribed) rd_kafka_consumer_close(self->client->handle);
    hr_kafka_client_close(self->client);
    memset(self->membership->tenures, 0, sizeof self->membership->tenures);
    self->membership->is_admitted = false;
    hr_arena_free(&self->arena);
    hr_free(self);
}
