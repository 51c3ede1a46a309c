/* A command's options, described once: one table drives the command line, the environment, --config and --help.
 *
 * The command line wins over the environment, which wins over the file, which wins over the default. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/status.h"
#include "base/vec.h"

typedef SW_VEC(const char *) sw_text_list;

/* The type of the settings' member that an option fills. */
typedef enum {
    SW_OPTION_TEXT,         /* const char *, NULL if not given */
    SW_OPTION_WORD,         /* the same, in lower case: one of a few fixed words */
    SW_OPTION_LIST,         /* sw_text_list; repeatable, and one to a line in the environment */
    SW_OPTION_FLAG,         /* bool */
    SW_OPTION_COUNT,        /* int64_t, not negative */
    SW_OPTION_DURATION,     /* int64_t nanoseconds */
    SW_OPTION_SIZE,         /* uint64_t bytes */
    SW_OPTION_SIZE_OR_AUTO, /* the same, or SW_SIZE_AUTO */
} sw_option_kind;

#define SW_SIZE_AUTO UINT64_MAX

typedef struct {
    const char *name; /* "max-body" is also STACKWELL_MAX_BODY */
    sw_option_kind kind;
    size_t offset;
    const char *placeholder; /* for the value, in the help */
    const char *fallback;    /* the default, as a user would write it; or NULL */
    const char *help;        /* NULL hides the option */
} sw_option;

enum {
    SW_EXIT_FAILURE = 1,
    SW_EXIT_USAGE = 2,
};

typedef struct sw_invocation sw_invocation;

typedef struct {
    const char *name;
    const char *summary;
    const char *operands; /* "FILE...", or NULL if it takes none */
    const char *description;
    const char *examples;
    const sw_option *options;
    size_t option_count;
    size_t settings_size;
    /* Then what selects may be neither empty, as a script's unset variable is, nor repeated, since either would change
     * the selection silently; and --yes counts only on the command line. */
    bool is_destructive;
    /* Returns the exit status. The error is printed if its detail was set. */
    int (*run)(const void *settings, const sw_text_list *operands, sw_error *error);
    /* In its place, for a command that reads its options again later. */
    int (*run_invocation)(const sw_invocation *invocation, sw_error *error);
} sw_command;

struct sw_invocation {
    const sw_command *command;
    char *const *arguments;
    const char *config; /* the file's path, or NULL */
    void *settings;
    sw_text_list operands;
    bool wants_help;
    sw_arena arena;
};

/* `arguments` follow the command's name, and end in NULL. The invocation must be freed whatever the result. No error
 * quotes the value of a text or list option, which may be a secret. */
sw_status sw_invocation_parse(sw_invocation *invocation, const sw_command *command, char *const *arguments,
                              sw_error *error);
void sw_invocation_free(sw_invocation *invocation);

/* Whether two invocations of the option's command give it different values. */
bool sw_option_differs(const sw_option *option, const sw_invocation *a, const sw_invocation *b);

void sw_command_print_help(const sw_command *command, FILE *out);
