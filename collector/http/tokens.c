#include "http/tokens.h"

#include <ctype.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <pthread.h>

#include "encoding/text_fields.h"

#define SCOPE_NAMES "upload, read, symbols, triage or admin"
#define HASH_PREFIX "sha256:"
#define HEX_DIGITS ((size_t)2 * SHA256_DIGEST_SIZE)

typedef struct {
    sw_key_set hashes; /* in lower-case hex. A lookup's timing tells of the hash alone, which gives no token away */
    SW_VEC(sw_grant) grants;
} token_table;

struct sw_tokens {
    pthread_rwlock_t lock;
    token_table table;
};

const char *sw_scope_name(sw_scope scope)
{
    static const char *const names[] = {"upload", "read", "admin", "symbols", "triage"};
    return names[__builtin_ctz(scope)];
}

static sw_slice hash_token(sw_slice token, char hex[HEX_DIGITS])
{
    struct sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    sha256_update(&context, token.size, token.data);
    sha256_digest(&context, sizeof digest, digest);
    base16_encode_update(hex, sizeof digest, digest);
    return sw_slice_of(hex, HEX_DIGITS);
}

/* Takes the next run of bytes that are none of `separators`; empty at the end. */
static sw_slice take_word(sw_slice *text, const char *separators)
{
    size_t start = 0;
    while (start < text->size && text->data[start] && strchr(separators, text->data[start]))
        start++;
    size_t end = start;
    while (end < text->size && !(text->data[end] && strchr(separators, text->data[end])))
        end++;
    sw_slice word = sw_slice_of(sw_slice_after(*text, start).data, end - start);
    *text = sw_slice_after(*text, end);
    return word;
}

sw_status sw_grant_parse(sw_slice tenant, sw_slice scopes, sw_grant *grant, sw_error *error)
{
    *grant = (sw_grant){0};
    SW_TRY(sw_tenant_name_check(tenant, error));
    memcpy(grant->tenant, tenant.data, tenant.size);
    for (sw_slice word; (word = take_word(&scopes, ", \t")).size;) {
        unsigned scope = SW_SCOPE_UPLOAD;
        while (scope < SW_SCOPE_ANY && !sw_slice_is(word, sw_scope_name(scope)))
            scope <<= 1;
        if (scope > SW_SCOPE_ANY)
            return SW_FAIL(error, SW_ERR_MALFORMED, "a scope is " SCOPE_NAMES);
        grant->scopes |= scope;
    }
    return grant->scopes ? SW_OK : SW_FAIL(error, SW_ERR_MALFORMED, "a token needs a scope: " SCOPE_NAMES);
}

void sw_token_write_line(sw_slice token, const sw_grant *grant, sw_buffer *out)
{
    char hex[HEX_DIGITS];
    sw_buffer_printf(out, HASH_PREFIX "%.*s %s", SW_QUOTE(hash_token(token, hex)), grant->tenant);
    char separator = ' ';
    for (unsigned scope = SW_SCOPE_UPLOAD; scope < SW_SCOPE_ANY; scope <<= 1) {
        if (grant->scopes & scope) {
            sw_buffer_printf(out, "%c%s", separator, sw_scope_name(scope));
            separator = ',';
        }
    }
}

static bool read_hash(sw_slice word, char hex[HEX_DIGITS])
{
    bool valid = sw_slice_starts_with(word, HASH_PREFIX) && word.size == strlen(HASH_PREFIX) + HEX_DIGITS;
    for (size_t i = 0; valid && i < HEX_DIGITS; i++) {
        uint8_t digit = word.data[strlen(HASH_PREFIX) + i];
        hex[i] = (char)tolower(digit);
        valid = isxdigit(digit);
    }
    return valid;
}

static sw_status read_line(token_table *table, sw_slice line, sw_error *error)
{
    const uint8_t *note = memchr(line.data, '#', line.size);
    line.size = note ? (size_t)(note - line.data) : line.size;
    sw_slice hash = sw_take_word(&line);
    if (hash.size == 0)
        return SW_OK;
    char hex[HEX_DIGITS];
    if (!read_hash(hash, hex))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "it is not \"" HASH_PREFIX "HEX TENANT SCOPES\". The file holds hashes, never tokens; "
                       "'stackwell token' writes such lines");
    sw_grant grant;
    sw_slice tenant = sw_take_word(&line);
    SW_TRY(sw_grant_parse(tenant, line, &grant, error));
    size_t number = sw_key_set_add(&table->hashes, sw_slice_of(hex, sizeof hex));
    if (number < table->grants.count)
        return SW_FAIL(error, SW_ERR_MALFORMED, "an earlier line has the same token");
    return number != SW_NO_KEY && SW_VEC_PUSH(&table->grants, grant) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status read_table(token_table *table, sw_slice text, sw_error *error)
{
    if (text.size && memchr(text.data, '\0', text.size))
        return SW_FAIL(error, SW_ERR_MALFORMED, "it is not UTF-8 text");
    if (sw_slice_starts_with(text, "\xEF\xBB\xBF"))
        text = sw_slice_after(text, 3);
    for (size_t number = 1; text.size; number++) {
        sw_status status = read_line(table, sw_take_line(&text), error);
        if (status != SW_OK) {
            sw_error_locate(error, "line %zu", number);
            return status;
        }
    }
    return SW_OK;
}

static void free_table(token_table *table)
{
    sw_key_set_free(&table->hashes);
    SW_VEC_FREE(&table->grants);
}

sw_status sw_tokens_load(sw_tokens *tokens, sw_slice text, size_t *count, sw_error *error)
{
    token_table table = {0};
    sw_status status = read_table(&table, text, error);
    if (status == SW_OK) {
        *count = table.grants.count;
        pthread_rwlock_wrlock(&tokens->lock);
        token_table replaced = tokens->table;
        tokens->table = table;
        pthread_rwlock_unlock(&tokens->lock);
        table = replaced;
    }
    free_table(&table);
    return status;
}

bool sw_tokens_check(sw_tokens *tokens, sw_slice token, sw_grant *grant)
{
    char hex[HEX_DIGITS];
    sw_slice hash = hash_token(token, hex);
    pthread_rwlock_rdlock(&tokens->lock);
    size_t number = sw_key_set_find(&tokens->table.hashes, hash);
    if (number != SW_NO_KEY)
        *grant = tokens->table.grants.items[number];
    pthread_rwlock_unlock(&tokens->lock);
    return number != SW_NO_KEY;
}

sw_tokens *sw_tokens_create(void)
{
    sw_tokens *tokens = sw_alloc(1, sizeof *tokens);
    if (tokens)
        tokens->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return tokens;
}

void sw_tokens_destroy(sw_tokens *tokens)
{
    if (tokens)
        free_table(&tokens->table);
    sw_free(tokens);
}
