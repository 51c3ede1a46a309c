/* What a tenant may be called, by a token or by a scrape target. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

#define SW_TENANT_NAME_SIZE 65

static inline sw_status sw_tenant_name_check(sw_slice name, sw_error *error)
{
    bool valid = name.size > 0 && name.size < SW_TENANT_NAME_SIZE;
    for (size_t i = 0; valid && i < name.size; i++)
        valid = name.data[i] && strchr("abcdefghijklmnopqrstuvwxyz0123456789-_", name.data[i]);
    return valid ? SW_OK
                 : SW_FAIL(error, SW_ERR_MALFORMED, "a tenant's name is 1 to 64 small letters, digits, '-' and '_'");
}
