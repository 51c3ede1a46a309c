#include "symbols/debug_id.h"

#include <ctype.h>

#define GUID_DIGITS 32
#define GO_HASH_SIZE 20

sw_build_id sw_build_id_of_bytes(sw_slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    sw_build_id id = {0};
    for (size_t i = 0; bytes.size <= SW_BUILD_ID_BYTES_MAX && i < bytes.size; i++) {
        id.text[2 * i] = digits[bytes.data[i] >> 4];
        id.text[2 * i + 1] = digits[bytes.data[i] & 15];
    }
    return id;
}

sw_build_id sw_build_id_of_go(sw_slice text)
{
    uint8_t folded[GO_HASH_SIZE] = {0};
    if (text.size / 2 < GO_HASH_SIZE || text.data[GO_HASH_SIZE] != '/')
        return (sw_build_id){0};
    for (size_t i = 0; i < text.size; i++)
        folded[i % GO_HASH_SIZE] ^= text.data[i];
    return sw_build_id_of_bytes(sw_slice_of(folded, sizeof folded));
}

sw_build_id sw_build_id_parse(sw_slice text)
{
    sw_build_id id = {0};
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '-')
            continue;
        if (!isxdigit(text.data[i]) || size == sizeof id.text - 1)
            return sw_build_id_of_go(text);
        id.text[size++] = (char)tolower(text.data[i]);
    }
    return id;
}

sw_debug_id sw_debug_id_of_build(const sw_build_id *build_id)
{
    /* The first 16 bytes are printed as a little-endian GUID. */
    static const uint8_t order[GUID_DIGITS / 2] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    sw_debug_id id = {0};
    size_t size = strlen(build_id->text);
    if (size == 0 || size % 2 != 0)
        return id;
    for (size_t i = 0; i < GUID_DIGITS; i++) {
        size_t from = (size_t)order[i / 2] * 2 + i % 2;
        id.text[i] = (char)(from < size ? toupper((unsigned char)build_id->text[from]) : '0');
    }
    id.text[GUID_DIGITS] = '0';
    return id;
}

sw_debug_id sw_debug_id_parse(sw_slice text)
{
    sw_build_id digits = sw_build_id_parse(text);
    size_t size = strlen(digits.text);
    sw_debug_id id = {0};
    if (size < GUID_DIGITS || size >= sizeof id.text)
        return id;
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        if (kept != GUID_DIGITS || digits.text[i] != '0')
            id.text[kept++] = (char)toupper((unsigned char)digits.text[i]);
    }
    if (kept == GUID_DIGITS)
        id.text[kept] = '0';
    return id;
}

sw_debug_id sw_debug_id_of_text(sw_slice text)
{
    sw_build_id digits = sw_build_id_parse(text);
    sw_debug_id id = sw_debug_id_of_build(&digits);
    bool is_uuid = sw_slice_contains(text, "-") && !sw_slice_contains(text, "/");
    return id.text[0] && !is_uuid ? id : sw_debug_id_parse(text);
}

const char *sw_debug_id_as_uuid(const sw_debug_id *id, char out[SW_UUID_TEXT_SIZE])
{
    size_t size = 0;
    for (size_t i = 0; id->text[i] && !(i == GUID_DIGITS && id->text[i] == '0'); i++) {
        if ((i >= 8 && i <= 20 && i % 4 == 0) || i == GUID_DIGITS)
            out[size++] = '-';
        out[size++] = (char)tolower((unsigned char)id->text[i]);
    }
    out[size] = '\0';
    return out;
}
