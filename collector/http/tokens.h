/* The tokens that --tokens names. The file holds only their SHA-256 hashes, one to a line:
 *
 *     sha256:HEX  TENANT  upload,read,admin  # a note
 *
 * Any thread may call these. No error quotes a line, which by mistake might hold a token itself. */
#pragma once

#include "http/route.h"
#include "ingest/tenant_name.h"

typedef struct sw_tokens sw_tokens;

typedef struct {
    char tenant[SW_TENANT_NAME_SIZE];
    unsigned scopes; /* of sw_scope */
} sw_grant;

/* NULL when memory runs out. */
sw_tokens *sw_tokens_create(void);
void sw_tokens_destroy(sw_tokens *tokens);

/* Replaces all the tokens with those in a file's text. On failure they stay as they were. */
sw_status sw_tokens_load(sw_tokens *tokens, sw_slice text, size_t *count, sw_error *error);

/* False if the token is not one of them. */
bool sw_tokens_check(sw_tokens *tokens, sw_slice token, sw_grant *grant);

/* `scopes` is a list such as "upload,read". */
sw_status sw_grant_parse(sw_slice tenant, sw_slice scopes, sw_grant *grant, sw_error *error);

/* Appends the file's line for a token, without its end. */
void sw_token_write_line(sw_slice token, const sw_grant *grant, sw_buffer *out);

/* For a single scope that a token can have. */
const char *sw_scope_name(sw_scope scope);
