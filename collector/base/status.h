/* How a call ends. A status tells the caller what to do next; an error adds the cause and the place. */
#pragma once

typedef enum {
    SW_OK = 0,
    SW_ERR_MALFORMED,   /* bad input: sending it again cannot help */
    SW_ERR_LIMIT,       /* input past a stated limit */
    SW_ERR_UNSUPPORTED, /* a format or version that we do not read */
    SW_ERR_CONFLICT,    /* input that contradicts what is stored */
    SW_ERR_NOT_FOUND,
    SW_ERR_MEMORY,  /* the memory budget is used up: try later */
    SW_ERR_BUSY,    /* overloaded or stopping: try later */
    SW_ERR_CORRUPT, /* stored bytes fail their checks */
    SW_ERR_IO,
} sw_status;

/* Filled in by the call that fails, and logged or sent once, at the edge. */
typedef struct {
    char detail[512];
} sw_error;

/* Sets the detail. It may quote users' bytes: the result is always valid UTF-8. */
void sw_error_set(sw_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "PLACE: " in front of the detail. */
void sw_error_locate(sw_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* `return SW_FAIL(error, SW_ERR_LIMIT, "line %zu ...", line);` */
#define SW_FAIL(error, status, ...) (sw_error_set((error), __VA_ARGS__), (status))

#define SW_FAIL_MEMORY(error) SW_FAIL((error), SW_ERR_MEMORY, "not enough memory is free under --max-memory")

/* Returns from the calling function when `call` fails. Only for functions with nothing to clean up. */
#define SW_TRY(call)              \
    do {                          \
        sw_status tried = (call); \
        if (tried != SW_OK)       \
            return tried;         \
    } while (0)

/* The same, and says where: `SW_TRY_AT(read_line(in, line), error, "line %zu", number);` */
#define SW_TRY_AT(call, error, ...)                \
    do {                                           \
        sw_status tried = (call);                  \
        if (tried != SW_OK) {                      \
            sw_error_locate((error), __VA_ARGS__); \
            return tried;                          \
        }                                          \
    } while (0)
