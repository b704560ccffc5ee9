#include "io/kafka/settings.h"

#include <librdkafka/rdkafka.h>
#include <strings.h>

#include "io/kafka/login.h"
#include "io/kafka/oauth.h"

#define PREFIX "kafka."

enum { SOURCE = HR_KAFKA_CONSUMER, SINK = HR_KAFKA_PRODUCER, BOTH = SOURCE | SINK };

typedef enum treatment {
    PASS,    /* To librdkafka, as the property `detail` if there is one. */
    OWN,     /* Likewise a property, but one that we act on. */
    UNUSED,  /* Tunes something that only Java's client or a consumer group has. */
    FIXED,   /* May only repeat what we do anyway, which is `detail`. */
    REFUSED, /* `detail` is the hint. */
    RECORDS, /* Bounds a sink's buffer, as do the next two. */
    BYTES,
    KILOBYTES,
    MECHANISM, /* From here on, an empty value is as good as none. */
    JAAS,
    LOGIN_CLASS,
    STORE_TYPE,
    OAUTH_METHOD,
} treatment;

typedef struct rule {
    const char *name;
    int roles;
    treatment treatment;
    const char *detail;
} rule;

static const char no_code[] = "Options never load code or run commands.";
static const char no_kinit[] =
    "Headrace does not run kinit. Fill the ticket cache before it starts.";
static const char no_commits[] = "The source commits no offsets to Kafka.";
static const char use_bytes[] = "Keys and values are bytes. Convert them in the query.";
static const char one_level[] = "Set kafka.compression.level.";
static const char as_java[] = "Keys go where Java's client puts them. To choose, select a column "
                              "named partition.";

static const rule rules[] = {
    {"bootstrap.servers", BOTH, PASS},
    {"metadata.broker.list", BOTH, PASS, "bootstrap.servers"},
    {"broker.address.family", BOTH, PASS},
    {"broker.address.ttl", BOTH, PASS},
    {"client.dns.lookup", BOTH, PASS},
    {"client.id", BOTH, PASS},
    {"client.rack", BOTH, PASS},
    {"connections.max.idle.ms", BOTH, PASS},
    {"metadata.max.age.ms", BOTH, PASS, "topic.metadata.refresh.interval.ms"},
    {"topic.metadata.refresh.interval.ms", BOTH, PASS},
    {"reconnect.backoff.ms", BOTH, PASS},
    {"reconnect.backoff.max.ms", BOTH, PASS},
    {"retry.backoff.ms", BOTH, PASS},
    {"retry.backoff.max.ms", BOTH, PASS},
    {"receive.buffer.bytes", BOTH, PASS, "socket.receive.buffer.bytes"},
    {"send.buffer.bytes", BOTH, PASS, "socket.send.buffer.bytes"},
    {"socket.receive.buffer.bytes", BOTH, PASS},
    {"socket.send.buffer.bytes", BOTH, PASS},
    {"socket.connection.setup.timeout.ms", BOTH, PASS},
    {"socket.keepalive.enable", BOTH, PASS},
    {"socket.nagle.disable", BOTH, PASS},
    {"socket.timeout.ms", BOTH, PASS},
    {"message.max.bytes", BOTH, PASS},
    {"receive.message.max.bytes", BOTH, PASS},

    {"security.protocol", BOTH, PASS},
    {"sasl.mechanism", BOTH, MECHANISM},
    {"sasl.mechanisms", BOTH, MECHANISM},
    {"sasl.jaas.config", BOTH, JAAS},
    {"sasl.username", BOTH, PASS},
    {"sasl.password", BOTH, PASS},
    {"sasl.client.callback.handler.class", BOTH, LOGIN_CLASS},
    {"sasl.login.callback.handler.class", BOTH, LOGIN_CLASS},
    {"sasl.oauthbearer.jwt.retriever.class", BOTH, LOGIN_CLASS},
    {"sasl.kerberos.principal", BOTH, PASS},
    {"sasl.kerberos.service.name", BOTH, PASS},
    {"sasl.oauthbearer.method", BOTH, OAUTH_METHOD},
    {HR_OAUTH_URL, BOTH, OWN},
    {HR_OAUTH_CLIENT_ID, BOTH, OWN},
    {HR_OAUTH_CLIENT_SECRET, BOTH, OWN},
    {"sasl.oauthbearer.client.credentials.client.id", BOTH, OWN, HR_OAUTH_CLIENT_ID},
    {"sasl.oauthbearer.client.credentials.client.secret", BOTH, OWN, HR_OAUTH_CLIENT_SECRET},
    {HR_OAUTH_SCOPE, BOTH, OWN},
    {HR_OAUTH_EXTENSIONS, BOTH, OWN},
    {HR_OAUTH_URLENCODE, BOTH, OWN},
    {"https.ca.location", BOTH, OWN},
    {"https.ca.password", BOTH, OWN},
    {"https.ca.pem", BOTH, OWN},

    {"enable.ssl.certificate.verification", BOTH, PASS},
    {"ssl.ca.location", BOTH, PASS},
    {"ssl.cipher.suites", BOTH, PASS},
    {"ssl.crl.location", BOTH, PASS},
    {"ssl.endpoint.identification.algorithm", BOTH, PASS},
    {"ssl.ca.pem", BOTH, OWN},
    {"ssl.certificate.location", BOTH, OWN},
    {"ssl.certificate.pem", BOTH, OWN},
    {"ssl.key.location", BOTH, OWN},
    {"ssl.key.password", BOTH, OWN},
    {"ssl.key.pem", BOTH, OWN},
    {"ssl.keystore.certificate.chain", BOTH, OWN},
    {"ssl.keystore.key", BOTH, OWN},
    {"ssl.keystore.location", BOTH, OWN},
    {"ssl.keystore.password", BOTH, OWN},
    {"ssl.keystore.type", BOTH, STORE_TYPE},
    {"ssl.truststore.certificates", BOTH, OWN},
    {"ssl.truststore.location", BOTH, OWN},
    {"ssl.truststore.password", BOTH, OWN},
    {"ssl.truststore.type", BOTH, STORE_TYPE},

    {"check.crcs", SOURCE, PASS},
    {"fetch.max.bytes", SOURCE, PASS},
    {"fetch.min.bytes", SOURCE, PASS},
    {"fetch.max.wait.ms", SOURCE, PASS, "fetch.wait.max.ms"},
    {"fetch.wait.max.ms", SOURCE, PASS},
    {"fetch.error.backoff.ms", SOURCE, PASS},
    {"max.partition.fetch.bytes", SOURCE, PASS},
    {"fetch.message.max.bytes", SOURCE, PASS, "max.partition.fetch.bytes"},
    {"queued.min.messages", SOURCE, PASS},
    {"queued.max.messages.kbytes", SOURCE, PASS},
    {"request.timeout.ms", SOURCE, PASS, "socket.timeout.ms"},
    {"isolation.level", SOURCE, FIXED, "read_committed"},
    {"allow.auto.create.topics", SOURCE, FIXED, "false"},

    {"allow.auto.create.topics", SINK, PASS},
    {"batch.size", SINK, PASS},
    {"batch.num.messages", SINK, PASS},
    {"compression.type", SINK, PASS},
    {"compression.codec", SINK, PASS, "compression.type"},
    {"compression.level", SINK, PASS},
    {"delivery.timeout.ms", SINK, PASS, "message.timeout.ms"},
    {"message.timeout.ms", SINK, PASS},
    {"linger.ms", SINK, PASS},
    {"queue.buffering.max.ms", SINK, PASS, "linger.ms"},
    {"max.in.flight.requests.per.connection", SINK, PASS},
    {"max.request.size", SINK, PASS, "message.max.bytes"},
    {"request.timeout.ms", SINK, PASS},
    {"retries", SINK, PASS},
    {"topic.metadata.propagation.max.ms", SINK, PASS},
    {"transaction.timeout.ms", SINK, PASS},
    {"buffer.memory", SINK, BYTES},
    {"queue.buffering.max.kbytes", SINK, KILOBYTES},
    {"queue.buffering.max.messages", SINK, RECORDS},
    {"acks", SINK, FIXED, "all"},
    {"enable.idempotence", SINK, FIXED, "true"},

    {"default.api.timeout.ms", BOTH, UNUSED},
    {"group.id", BOTH, UNUSED},
    {"heartbeat.interval.ms", BOTH, UNUSED},
    {"max.block.ms", BOTH, UNUSED},
    {"max.poll.interval.ms", BOTH, UNUSED},
    {"max.poll.records", BOTH, UNUSED},
    {"session.timeout.ms", BOTH, UNUSED},
    {"sasl.kerberos.ticket.renew.jitter", BOTH, UNUSED},
    {"sasl.kerberos.ticket.renew.window.factor", BOTH, UNUSED},
    {"sasl.login.connect.timeout.ms", BOTH, UNUSED},
    {"sasl.login.read.timeout.ms", BOTH, UNUSED},
    {"sasl.login.refresh.buffer.seconds", BOTH, UNUSED},
    {"sasl.login.refresh.min.period.seconds", BOTH, UNUSED},
    {"sasl.login.refresh.window.factor", BOTH, UNUSED},
    {"sasl.login.refresh.window.jitter", BOTH, UNUSED},
    {"sasl.login.retry.backoff.max.ms", BOTH, UNUSED},
    {"sasl.login.retry.backoff.ms", BOTH, UNUSED},
    {"sasl.oauthbearer.scope.claim.name", BOTH, UNUSED},
    {"sasl.oauthbearer.sub.claim.name", BOTH, UNUSED},
    {"ssl.enabled.protocols", BOTH, UNUSED},
    {"ssl.keymanager.algorithm", BOTH, UNUSED},
    {"ssl.protocol", BOTH, UNUSED},
    {"ssl.secure.random.implementation", BOTH, UNUSED},
    {"ssl.trustmanager.algorithm", BOTH, UNUSED},

    {"auto.offset.reset", SOURCE, REFUSED, "Use the options startingOffsets and failOnDataLoss."},
    {"enable.auto.commit", SOURCE, REFUSED, no_commits},
    {"auto.commit.interval.ms", SOURCE, REFUSED, no_commits},
    {"key.deserializer", SOURCE, REFUSED, use_bytes},
    {"value.deserializer", SOURCE, REFUSED, use_bytes},
    {"key.serializer", SINK, REFUSED, use_bytes},
    {"value.serializer", SINK, REFUSED, use_bytes},
    {"partitioner", SINK, REFUSED, as_java},
    {"partitioner.class", SINK, REFUSED, as_java},
    {"transactional.id", SINK, REFUSED,
     "Set delivery = 'exactly_once'. Each flow has an id of its own."},
    {"interceptor.classes", BOTH, REFUSED, no_code},
    {"plugin.library.paths", BOTH, REFUSED, no_code},
    {"ssl.engine.location", BOTH, REFUSED, no_code},
    {"ssl.providers", BOTH, REFUSED, no_code},
    {"ssl.provider", BOTH, REFUSED, no_code},
    {"ssl.engine.factory.class", BOTH, REFUSED, no_code},
    {"security.providers", BOTH, REFUSED, no_code},
    {"sasl.login.class", BOTH, REFUSED, no_code},
    {"sasl.kerberos.keytab", BOTH, REFUSED, no_kinit},
    {"sasl.kerberos.kinit.cmd", BOTH, REFUSED, no_kinit},
    {"sasl.kerberos.min.time.before.relogin", BOTH, REFUSED, no_kinit},
    {"compression.gzip.level", SINK, REFUSED, one_level},
    {"compression.lz4.level", SINK, REFUSED, one_level},
    {"compression.zstd.level", SINK, REFUSED, one_level},
};

/* Values that are spelled otherwise by the time they are checked. */
static const struct {
    const char *name, *given, *meant;
} spellings[] = {
    {"acks", "-1", "all"},
    {"receive.buffer.bytes", "-1", "0"},
    {"send.buffer.bytes", "-1", "0"},
    {"ssl.endpoint.identification.algorithm", "", "none"},
    {"ssl.endpoint.identification.algorithm", " ", "none"},
};

typedef struct reading {
    hr_arena *arena;
    hr_kafka_settings *out;
    rd_kafka_conf_t *trial; /* Lets librdkafka judge each value. */
    hr_buffer unused;
    hr_error *err;
    hr_option implied_mechanism; /* By the JAAS module, unless its value is NULL. */
} reading;

static const char *owner(int role) { return role == SOURCE ? "kafka source" : "kafka sink"; }

static const rule *find_rule(const char *name, int roles) {
    for (size_t i = 0; i < HR_COUNT_OF(rules); i++)
        if ((rules[i].roles & roles) != 0 && strcasecmp(rules[i].name, name) == 0) return &rules[i];
    return NULL;
}

static hr_status refuse_unknown(const reading *self, const hr_option *option, const char *name) {
    const int role = self->out->role;
    hr_error_set(self->err, HR_ERR_QUERY, option->place, NULL, "the %s has no option \"%s\"",
                 owner(role), option->key);
    if (find_rule(name, BOTH) != NULL)
        return hr_error_hint(self->err, "It belongs to a %s.", owner(BOTH ^ role));

    hr_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < HR_COUNT_OF(rules); i++)
        if ((rules[i].roles & role) != 0) hr_suggestion_offer(&suggestion, rules[i].name);
    if (suggestion.best == NULL)
        return hr_error_hint(self->err, "docs/kafka.md lists the options.");
    return hr_error_hint(self->err, "Did you mean \"" PREFIX "%s\"?", suggestion.best);
}

bool hr_kafka_is_own_property(const char *name) {
    const rule *found = find_rule(name, BOTH);
    return found != NULL && found->treatment == OWN;
}

static hr_status try_value(reading *self, const hr_option *option, const char *name,
                           const char *value, bool secret) {
    char reason[512];
    const rd_kafka_conf_res_t result =
        rd_kafka_conf_set(self->trial, name, value, reason, sizeof reason);
    if (result == RD_KAFKA_CONF_UNKNOWN)
        return HR_FAIL_QUERY(self->err, option->place, NULL,
                             "option \"%s\" is not supported by librdkafka %s", option->key,
                             rd_kafka_version_str());
    if (result != RD_KAFKA_CONF_OK) {
        hr_option_refuse(option, "a value that librdkafka accepts", self->err);
        /* The reason quotes the value. */
        return secret ? HR_ERR_QUERY
                      : hr_error_hint(self->err, "%.*s.", (int)strcspn(reason, "\n"), reason);
    }
    return HR_OK;
}

static hr_status pass(reading *self, const hr_option *option, const char *name, const char *value) {
    if (hr_option_find(self->out->properties, name) != NULL) return HR_OK; /* It is outranked. */
    const bool secret = hr_option_shown(option) != option->value;
    if (!hr_kafka_is_own_property(name)) HR_TRY(try_value(self, option, name, value, secret));
    hr_option *added =
        hr_option_push(self->arena, self->out->properties, name, value, option->place);
    if (added == NULL) return HR_FAIL_MEMORY(self->err);
    added->secret = secret;
    self->out->properties = added;
    return HR_OK;
}

static hr_status read_bound(const hr_option *option, int64_t unit, int64_t *bound, hr_error *err) {
    if (*bound != 0) return HR_OK; /* It is outranked. */
    HR_TRY(hr_option_int(option, option->key, 1, INT64_C(1) << 40, bound, err));
    *bound *= unit;
    return HR_OK;
}

static hr_status read_jaas(reading *self, const hr_option *option) {
    const hr_option *properties;
    const char *mechanism = NULL;
    HR_TRY(hr_kafka_login_translate(self->arena, option, &properties, &mechanism, self->err));
    self->implied_mechanism = (hr_option){"sasl.mechanism", mechanism, option->place};
    for (const hr_option *each = properties; each != NULL; each = each->next)
        HR_TRY(pass(self, each, each->key, each->value));
    return HR_OK;
}

static hr_status read_mechanism(reading *self, const hr_option *option) {
    hr_option known = {"sasl.mechanism", .place = option->place};
    HR_TRY(hr_kafka_login_mechanism(option, &known.value, self->err));
    return pass(self, &known, known.key, known.value);
}

/* For an option that need only make sense. */
static hr_status check_choice(const hr_option *option, const char *const *choices, hr_error *err) {
    return hr_option_choice(option, option->key, choices, &(int){0}, err);
}

static hr_status follow(reading *self, const rule *found, const hr_option *option) {
    /* Java reads PKCS#12 under the type JKS too, and files named .jks often are that. */
    static const char *const store_types[] = {"PEM", "PKCS12", "JKS", NULL};
    static const char *const oauth_methods[] = {"oidc", "default", NULL};
    const char *value = option->value;
    for (size_t i = 0; i < HR_COUNT_OF(spellings); i++)
        if (strcmp(spellings[i].name, found->name) == 0 && strcmp(spellings[i].given, value) == 0)
            value = spellings[i].meant;

    if (found->treatment >= MECHANISM && value[0] == '\0') return HR_OK;
    switch (found->treatment) {
    case PASS:
    case OWN: return pass(self, option, found->detail != NULL ? found->detail : found->name, value);
    case UNUSED:
        hr_buffer_printf(&self->unused, "%s%s", self->unused.size > 0 ? ", " : "", option->key);
        return HR_OK;
    case FIXED:
        if (strcasecmp(value, found->detail) == 0) return HR_OK;
        return hr_option_refuse(option, found->detail, self->err);
    case RECORDS: return read_bound(option, 1, &self->out->buffer_records, self->err);
    case BYTES: return read_bound(option, 1, &self->out->buffer_bytes, self->err);
    case KILOBYTES: return read_bound(option, 1024, &self->out->buffer_bytes, self->err);
    case MECHANISM: return read_mechanism(self, option);
    case JAAS: return read_jaas(self, option);
    case LOGIN_CLASS: return hr_kafka_login_check_class(option, self->err);
    case STORE_TYPE: return check_choice(option, store_types, self->err);
    case OAUTH_METHOD: return check_choice(option, oauth_methods, self->err);
    case REFUSED: break;
    }
    hr_error_set(self->err, HR_ERR_QUERY, option->place, NULL, "option \"%s\" is not supported",
                 option->key);
    return hr_error_hint(self->err, "%s", found->detail);
}

/* The options in `list` that `outranking` lacks. A list of defaults may also serve the other role.
 */
static hr_status read_list(reading *self, const hr_option *list, const hr_option *outranking,
                           bool defaults) {
    for (const hr_option *option = list; option != NULL; option = option->next) {
        if (!hr_option_has_prefix(option, PREFIX) || hr_option_find(list, option->key) != option ||
            hr_option_find(outranking, option->key) != NULL)
            continue;
        const char *name = option->key + strlen(PREFIX);
        const rule *found = find_rule(name, self->out->role);
        if (found != NULL)
            HR_TRY(follow(self, found, option));
        else if (!defaults || find_rule(name, BOTH) == NULL)
            return refuse_unknown(self, option, name);
    }
    return HR_OK;
}

static void find_idle_security(const hr_option *list, hr_kafka_settings *out) {
    const bool encrypts = hr_kafka_uses_tls(out->properties);
    const bool logs_in = hr_kafka_mechanism_of(out->properties)[0] != '\0';
    for (const hr_option *each = list; each != NULL; each = each->next)
        if ((!encrypts && hr_option_has_prefix(each, PREFIX "ssl.")) ||
            (!logs_in && hr_option_has_prefix(each, PREFIX "sasl.")))
            out->idle_security = each->key;
}

static hr_status read_lists(reading *self, const hr_option *options, const hr_option *settings) {
    const hr_option *servers = hr_option_find(options, "bootstrapServers");
    if (servers != NULL) {
        if (hr_option_find(options, PREFIX "bootstrap.servers") != NULL)
            return HR_FAIL_QUERY(self->err, servers->place, NULL,
                                 "give bootstrapServers or kafka.bootstrap.servers, not both");
        HR_TRY(pass(self, servers, "bootstrap.servers", servers->value));
    }
    HR_TRY(read_list(self, options, NULL, false));
    HR_TRY(read_list(self, settings, options, true));
    if (self->implied_mechanism.value != NULL)
        HR_TRY(read_mechanism(self, &self->implied_mechanism));
    /* With a protocol of its own, a client may mean to leave the pipeline's security aside. */
    if (hr_option_find(options, PREFIX "security.protocol") == NULL)
        find_idle_security(settings, self->out);
    find_idle_security(options, self->out);
    return hr_kafka_login_check(self->out->properties, self->err);
}

hr_status hr_kafka_settings_read(hr_arena *arena, hr_kafka_role role, const hr_option *options,
                                 const hr_option *settings, hr_place place, hr_kafka_settings *out,
                                 hr_error *err) {
    *out = (hr_kafka_settings){.role = role};
    reading self = {arena, out, rd_kafka_conf_new(), {.arena = arena}, err};
    const hr_status status = read_lists(&self, options, settings);
    rd_kafka_conf_destroy(self.trial);
    HR_TRY(status);

    const hr_option *servers = hr_option_find(out->properties, "bootstrap.servers");
    if (servers == NULL || servers->value[strspn(servers->value, ", ")] == '\0') {
        hr_error_set(err, HR_ERR_QUERY, place, NULL, "the %s needs the address of a broker",
                     owner(role));
        return hr_error_hint(err, "Set the option \"kafka.bootstrap.servers\" to host:port.");
    }
    out->brokers = hr_option_shown(servers);
    if (out->buffer_records == 0) out->buffer_records = 32768;
    if (out->buffer_bytes == 0) out->buffer_bytes = 16 << 20;
    if (self.unused.size > 0) out->unused = hr_buffer_terminate(&self.unused);
    return self.unused.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

void hr_kafka_settings_force(hr_arena *arena, hr_kafka_settings *settings, const char *name,
                             const char *value) {
    const hr_option *each = settings->properties, **link = &settings->properties;
    for (; each != NULL; each = each->next) {
        hr_option *copy = strcmp(each->key, name) != 0 ? HR_ARENA_ARRAY(arena, hr_option, 1) : NULL;
        if (copy == NULL) continue;
        *copy = *each;
        *link = copy;
        link = &copy->next;
    }
    *link = hr_option_push(arena, NULL, name, value, hr_nowhere());
}

bool hr_kafka_is_topic_name(hr_text name) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    for (size_t i = 0; i < name.size; i++)
        if (memchr(allowed, name.data[i], sizeof allowed - 1) == NULL) return false;
    return name.size >= 1 && name.size <= 249;
}

const char *hr_kafka_topic_shown(const char *name, bool secret) {
    const hr_option option = {.key = "topic", .value = name, .secret = secret};
    return hr_option_shown(&option);
}
