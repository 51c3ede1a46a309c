/* The words that go with a failed call. Each thread has its own. */
#pragma once

#include "stackwell.h"

#define SW_DETAIL_SIZE 512

/* No argument may be sw_result_detail() itself. */
void sw_result_set_detail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `return SW_FAILURE(SW_RESULT_INVALID, "no option is called %s", name);` */
#define SW_FAILURE(result, ...) (sw_result_set_detail(__VA_ARGS__), (result))
#define SW_FAILURE_MEMORY() SW_FAILURE(SW_RESULT_NO_RESOURCES, "out of memory")
