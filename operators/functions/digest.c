/* Checksums, message digests and UUIDs. */

/* OpenSSL 3's own interface allocates for each digest, and first loads its providers. */
#define OPENSSL_API_COMPAT 0x10101000L
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <xxhash.h>
#include <zlib.h>

#include "kernel/base/machine.h"
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

#define DIGEST(name, ALGORITHM, Context)                                                      \
    static const hr_fault *name(hr_row *row) {                                                \
        const hr_text bytes = hr_row_text(row, 0);                                            \
        uint8_t digest[ALGORITHM##_DIGEST_LENGTH];                                            \
        Context context;                                                                      \
        ALGORITHM##_Init(&context);                                                           \
        ALGORITHM##_Update(&context, bytes.data, bytes.size);                                 \
        ALGORITHM##_Final(digest, &context);                                                  \
        hr_append_hex(row->bytes, (hr_text){(char *)digest, sizeof digest}, HR_LOWER_DIGITS); \
        return hr_give_appended(row);                                                         \
    }
#define SHA1_DIGEST_LENGTH SHA_DIGEST_LENGTH

DIGEST(md5, MD5, MD5_CTX)
DIGEST(sha1, SHA1, SHA_CTX)
DIGEST(sha224, SHA224, SHA256_CTX)
DIGEST(sha256, SHA256, SHA256_CTX)
DIGEST(sha384, SHA384, SHA512_CTX)
DIGEST(sha512, SHA512, SHA512_CTX)

HR_ROW_FUNCTION(md5, "b", HR_STRING)
HR_ROW_FUNCTION(sha1, "b", HR_STRING)

static const hr_fault *sha2(hr_row *row) {
    switch (hr_row_int(row, 1)) {
    case 224: return sha224(row);
    case 0:
    case 256: return sha256(row);
    case 384: return sha384(row);
    case 512: return sha512(row);
    default: return hr_give_null(row);
    }
}
HR_ROW_FUNCTION(sha2, "bi", HR_STRING)

static const hr_fault *checksum(hr_row *row) {
    const hr_text bytes = hr_row_text(row, 0);
    hr_builder_int64(row->out, (int64_t)crc32_z(0, (const Bytef *)bytes.data, bytes.size));
    return NULL;
}
HR_ROW_FUNCTION(checksum, "b", HR_BIGINT)

/* A UUID is a hash of a random key and a count, so that it takes no system call. */
typedef struct uuid_source {
    uint64_t key[3], count;
} uuid_source;

static void *create_source(void) { return HR_NEW(uuid_source, 1); }
static const hr_local_kind source_kind = {create_source, hr_free};

static const hr_fault *uuid(hr_row *row) {
    static const size_t group_bytes[] = {4, 2, 2, 2, 6};
    uuid_source *source = row->state;
    source->count++;
    XXH128_canonical_t random;
    XXH128_canonicalFromHash(&random, XXH3_128bits(source, sizeof *source));
    random.digest[6] = (random.digest[6] & 0x0F) | 0x40; /* The version. */
    random.digest[8] = (random.digest[8] & 0x3F) | 0x80; /* The variant. */
    for (size_t i = 0, at = 0; i < HR_COUNT_OF(group_bytes); at += group_bytes[i++]) {
        if (i > 0) hr_buffer_char(row->bytes, '-');
        hr_append_hex(row->bytes, (hr_text){(char *)random.digest + at, group_bytes[i]},
                      HR_LOWER_DIGITS);
    }
    return hr_give_appended(row);
}

static hr_status uuid_kernel(const hr_call *call, const hr_column **out) {
    uuid_source *source = hr_eval_local(call->eval, &source_kind);
    if (source == NULL) return HR_FAIL_MEMORY(call->eval->err);
    if (source->count == 0)
        HR_TRY(hr_machine_random(source->key, sizeof source->key, call->eval->err));
    return hr_each_row(call, uuid, source, out);
}

static hr_status bind_uuid(hr_binding *binding, hr_expr *call) {
    if (call->arg_count > 0)
        return HR_FAIL_QUERY(binding->err, call->place, "UNSUPPORTED_FEATURE",
                             "a seed for \"uuid\" is not supported");
    return hr_bind_kernel(binding, call, hr_type_of(HR_STRING), HR_ARGS_STRICT, uuid_kernel);
}

const hr_function hr_digest_functions[] = {
    {"md5", 1, 1, bind_md5, 0, 0, "md5(bytes)", "The MD5 digest, in hexadecimal."},
    {"sha1", 1, 1, bind_sha1, 0, 0, "sha1(bytes), sha(bytes)", "The SHA-1 digest, in hexadecimal."},
    {"sha", 1, 1, bind_sha1},
    {"sha2", 2, 2, bind_sha2, 0, 0, "sha2(bytes, bits)",
     "The SHA-2 digest of 224, 256 (also for 0), 384 or 512 bits, in hexadecimal; else NULL."},
    {"crc32", 1, 1, bind_checksum, 0, 0, "crc32(bytes)", "The CRC-32 checksum, as a bigint."},
    {"uuid", 0, 1, bind_uuid, 0, HR_VOLATILE, "uuid()",
     "A random UUID of version 4. It is not for use as a secret."},
    {NULL},
};
