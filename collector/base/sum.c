#include "base/sum.h"

const char *sw_sum_format(sw_sum value, char out[SW_SUM_TEXT_SIZE])
{
    unsigned __int128 magnitude = value < 0 ? 0 - (unsigned __int128)value : (unsigned __int128)value;
    char *start = out + SW_SUM_TEXT_SIZE;
    *--start = '\0';
    for (; magnitude > UINT64_MAX; magnitude /= 10)
        *--start = (char)('0' + magnitude % 10);
    uint64_t rest = (uint64_t)magnitude;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0)
        *--start = '-';
    return start;
}
