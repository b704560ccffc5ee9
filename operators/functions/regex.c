#include "operators/functions/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <time.h>
#include <xxhash.h>

#include "operators/functions/rows.h"

/* PCRE2 limits the steps from each starting point, but not their sum. So a short value is first
 * tried under a low limit, and any other with code that looks at the clock at each start. */
#define SHORT_BYTES 4096
#define QUICK_STEPS 10000
#define MOST_STEPS 100000000
#define BASE_TIME_NS 1000000000
#define TIME_PER_BYTE_NS 1000
#define MAX_STACK_BYTES ((size_t)16 << 20)

/* The cache is emptied when it holds this much. */
#define MAX_PATTERNS 1024
#define MAX_CACHE_BYTES ((size_t)32 << 20)
#define BUCKETS 256

typedef struct program {
    pcre2_code *code;
    bool is_native; /* The system let PCRE2 make machine code. */
} program;

struct hr_regex {
    hr_regex *next;
    hr_regex_syntax syntax;
    program quick, watched; /* Each is compiled when first needed. */
    pcre2_match_data *match;
    size_t literal_span[2];
    size_t size;
    char pattern[];
};

struct hr_regex_cache {
    pcre2_general_context *memory;
    pcre2_compile_context *compiling;
    pcre2_match_context *quick, *watched;
    pcre2_jit_stack *stack;
    uint64_t generation;
    size_t count, size_bytes;
    hr_regex *buckets[BUCKETS];
};

static void *allocate(size_t size, HR_UNUSED void *unused) { return hr_alloc(size); }
static void release(void *memory, HR_UNUSED void *unused) { hr_free(memory); }

static void free_regex(hr_regex *regex) {
    pcre2_code_free(regex->quick.code);
    pcre2_code_free(regex->watched.code);
    pcre2_match_data_free(regex->match);
    hr_regex_syntax_free(&regex->syntax);
    hr_free(regex);
}

static void empty_cache(hr_regex_cache *cache) {
    for (size_t i = 0; i < BUCKETS; i++) {
        while (cache->buckets[i] != NULL) {
            hr_regex *regex = cache->buckets[i];
            cache->buckets[i] = regex->next;
            free_regex(regex);
        }
    }
    cache->count = cache->size_bytes = 0;
    cache->generation++;
}

static void destroy_cache(void *local) {
    hr_regex_cache *cache = local;
    empty_cache(cache);
    pcre2_jit_stack_free(cache->stack);
    pcre2_match_context_free(cache->quick);
    pcre2_match_context_free(cache->watched);
    pcre2_compile_context_free(cache->compiling);
    pcre2_general_context_free(cache->memory);
    hr_free(cache);
}

static void *create_cache(void) {
    hr_regex_cache *cache = HR_NEW(hr_regex_cache, 1);
    if (cache == NULL) return NULL;
    cache->memory = pcre2_general_context_create(allocate, release, NULL);
    cache->compiling = pcre2_compile_context_create(cache->memory);
    cache->quick = pcre2_match_context_create(cache->memory);
    cache->watched = pcre2_match_context_create(cache->memory);
    if (!cache->memory || !cache->compiling || !cache->quick || !cache->watched) {
        destroy_cache(cache);
        return NULL;
    }
    pcre2_set_match_limit(cache->quick, QUICK_STEPS);
    pcre2_set_match_limit(cache->watched, MOST_STEPS);
    pcre2_set_heap_limit(cache->watched, MAX_STACK_BYTES >> 10);
    return cache;
}

static const hr_local_kind cache_kind = {create_cache, destroy_cache};

hr_status hr_search_open(hr_search *search, hr_eval *eval) {
    *search = (hr_search){.cache = hr_eval_local(eval, &cache_kind), .arena = eval->arena};
    return search->cache != NULL ? HR_OK : HR_FAIL_MEMORY(eval->err);
}

/* Callers see the failed arena before they look at the fault. */
static const hr_fault *out_of_memory(hr_search *search) {
    static const hr_fault fault = {NULL, "out of memory"};
    search->arena->failed = true;
    return &fault;
}

static const hr_fault *refusal_of(hr_search *search, int code) {
    static const hr_fault lookbehind = {"UNSUPPORTED_FEATURE", "a lookbehind of varying length",
                                        "List each length as an alternative: (?<=a|aa)."},
                          property = {"INVALID_PARAMETER_VALUE",
                                      "a regular expression with an unknown name in \\p{...}"},
                          group = {"UNSUPPORTED_FEATURE",
                                   "a reference to a group that is not there"},
                          size = {"QUERY_TOO_COMPLEX", "a regular expression too large to compile"};
    switch (code) {
    case PCRE2_ERROR_HEAP_FAILED: return out_of_memory(search);
    case PCRE2_ERROR_LOOKBEHIND_NOT_FIXED_LENGTH: return &lookbehind;
    case PCRE2_ERROR_UNKNOWN_UNICODE_PROPERTY: return &property;
    case PCRE2_ERROR_BAD_SUBPATTERN_REFERENCE: return &group;
    default: return &size;
    }
}

static const hr_fault *compile(hr_search *search, const hr_regex *regex, bool watched,
                               program *out) {
    hr_buffer source = {0};
    hr_buffer_string(&source, watched ? "(?C)(?:" : "(?:");
    hr_buffer_append(&source, regex->syntax.translated.data, regex->syntax.translated.size);
    hr_buffer_char(&source, ')');
    int error = PCRE2_ERROR_HEAP_FAILED;
    size_t offset, size_bytes = 0, native_bytes = 0;
    if (!source.failed)
        out->code = pcre2_compile((PCRE2_SPTR)source.data, source.size, PCRE2_UTF | PCRE2_DOTALL,
                                  &error, &offset, search->cache->compiling);
    hr_buffer_free(&source);
    if (out->code == NULL) return refusal_of(search, error);
    out->is_native = pcre2_jit_compile(out->code, PCRE2_JIT_COMPLETE) == 0;
    pcre2_pattern_info(out->code, PCRE2_INFO_SIZE, &size_bytes);
    pcre2_pattern_info(out->code, PCRE2_INFO_JITSIZE, &native_bytes);
    search->cache->size_bytes += size_bytes + native_bytes;
    return NULL;
}

static const hr_fault *prepare(hr_search *search, hr_regex *regex) {
    const hr_fault *fault =
        hr_regex_translate(&regex->syntax, (hr_text){regex->pattern, regex->size});
    if (regex->syntax.out_of_memory) return out_of_memory(search);
    search->cache->size_bytes += regex->syntax.translated.capacity + 3 * regex->size;
    if (fault != NULL || regex->syntax.literal.size > 0) return fault;
    regex->match = pcre2_match_data_create(regex->syntax.groups + 1, search->cache->memory);
    return regex->match == NULL ? out_of_memory(search)
                                : compile(search, regex, false, &regex->quick);
}

static bool is_for(const hr_regex *regex, hr_text pattern) {
    return hr_text_equal((hr_text){regex->pattern, regex->size}, pattern);
}

static const hr_fault *look_up(hr_search *search, hr_text pattern) {
    hr_regex_cache *cache = search->cache;
    hr_regex **bucket = &cache->buckets[XXH3_64bits(pattern.data, pattern.size) % BUCKETS];
    hr_regex *regex = *bucket;
    while (regex != NULL && !is_for(regex, pattern)) regex = regex->next;
    if (regex == NULL) {
        if (cache->count == MAX_PATTERNS || cache->size_bytes > MAX_CACHE_BYTES) empty_cache(cache);
        regex = hr_alloc(sizeof *regex + pattern.size);
        if (regex == NULL) return out_of_memory(search);
        *regex = (hr_regex){.next = *bucket, .size = pattern.size};
        memcpy(regex->pattern, pattern.data, pattern.size);
        const hr_fault *fault = prepare(search, regex);
        if (fault != NULL) {
            free_regex(regex);
            return fault;
        }
        *bucket = regex;
        cache->count++;
    }
    search->regex = regex;
    search->generation = cache->generation;
    return NULL;
}

const hr_fault *hr_search_start(hr_search *search, hr_text pattern, hr_text subject) {
    search->subject = subject;
    search->from = 0;
    search->fault = NULL;
    search->is_watched = subject.size > SHORT_BYTES;
    search->tick_ns = search->deadline_ns = 0;
    const bool is_at_hand = search->regex != NULL &&
                            search->generation == search->cache->generation &&
                            is_for(search->regex, pattern);
    return is_at_hand ? NULL : look_up(search, pattern);
}

const hr_regex_syntax *hr_search_syntax(const hr_search *search) { return &search->regex->syntax; }

static int64_t read_clock_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Processor time does not depend on the load, but reading it takes a system call. */
static int check_time(HR_UNUSED pcre2_callout_block *block, void *context) {
    hr_search *search = context;
    const int64_t last_tick_ns = search->tick_ns;
    search->tick_ns = read_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (last_tick_ns == 0 || last_tick_ns == search->tick_ns) return 0;
    const int64_t used_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (search->deadline_ns == 0)
        search->deadline_ns =
            used_ns + BASE_TIME_NS + TIME_PER_BYTE_NS * (int64_t)search->subject.size;
    return used_ns > search->deadline_ns ? PCRE2_ERROR_CALLOUT : 0;
}

static int run(const hr_search *search, const program *code, pcre2_match_context *context) {
    return (code->is_native ? pcre2_jit_match : pcre2_match)(
        code->code, (PCRE2_SPTR)search->subject.data, search->subject.size, search->from,
        PCRE2_NO_UTF_CHECK, search->regex->match, context);
}

static bool run_watched(hr_search *search) {
    static const hr_fault too_slow = {"EXCEED_LIMIT_LENGTH",
                                      "a regular expression that needs too much work for one value",
                                      "Avoid repeats that can match the same text in many ways, "
                                      "such as (a+)+; a++ never goes back."};
    hr_regex_cache *cache = search->cache;
    hr_regex *regex = search->regex;
    if (regex->watched.code == NULL) search->fault = compile(search, regex, true, &regex->watched);
    if (search->fault != NULL) return false;
    if (cache->stack == NULL && regex->watched.is_native) {
        cache->stack = pcre2_jit_stack_create(32 << 10, MAX_STACK_BYTES, cache->memory);
        if (cache->stack == NULL) search->fault = out_of_memory(search);
        if (cache->stack == NULL) return false;
        pcre2_jit_stack_assign(cache->watched, NULL, cache->stack);
    }
    pcre2_set_callout(cache->watched, check_time, search);
    const int result = run(search, &regex->watched, cache->watched);
    if (result < PCRE2_ERROR_NOMATCH)
        search->fault = result == PCRE2_ERROR_NOMEMORY ? out_of_memory(search) : &too_slow;
    return result >= 0;
}

static bool find(hr_search *search) {
    hr_regex *regex = search->regex;
    if (regex->match == NULL) {
        const size_t start =
            hr_text_find(search->subject, search->from, hr_text_in(&regex->syntax.literal));
        if (start == HR_NOT_FOUND) return false;
        regex->literal_span[0] = start;
        regex->literal_span[1] = start + regex->syntax.literal.size;
        search->spans = regex->literal_span;
        return true;
    }
    search->spans = pcre2_get_ovector_pointer(regex->match);
    if (!search->is_watched) {
        const int result = run(search, &regex->quick, search->cache->quick);
        if (result >= PCRE2_ERROR_NOMATCH) return result >= 0;
        search->is_watched = true;
    }
    return run_watched(search);
}

bool hr_search_next(hr_search *search) {
    if (search->from > search->subject.size || !find(search)) return false;
    search->from = search->spans[1];
    if (search->spans[0] == search->from) {
        const hr_text rest = hr_text_from(search->subject, search->from);
        search->from += rest.size > 0 ? hr_utf8_width(rest) : 1;
    }
    return true;
}
