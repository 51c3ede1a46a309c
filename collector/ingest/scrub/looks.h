/* Secrets that their look gives away. Each call gives the size of the one that `text` starts with, or 0. One that gives
 * 0 has read a bounded number of bytes. */
#pragma once

#include "base/slice.h"

/* Its first digits, length and check digit must all be those of a card, which no Unix time in any unit has. */
size_t sw_card_number_size(sw_slice text);

/* A JWT, or a token with the prefix of a well-known issuer. */
size_t sw_prefixed_token_size(sw_slice text);

/* What follows "Bearer", or "Basic". */
size_t sw_credentials_size(sw_slice text, bool is_basic);

/* In PEM. */
size_t sw_private_key_size(sw_slice text);
