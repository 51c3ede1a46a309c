#include "crash/panic_text.h"

#include <pthread.h>
#include <string.h>

/* Rust names the thread before it says that it has panicked. */
#define RUST_HEADING_MAX 256

/* When two threads panic at once the text may mix them, but it always ends within the buffer. */
static _Atomic pthread_t author;
static const char *_Atomic kind;
static atomic_bool is_rust;
static atomic_size_t length;
static char kept[SW_CRASH_MESSAGE_SIZE];

static void append(const char *text, size_t size)
{
    if (!sw_panic_text_is_new())
        return;
    size_t used = length;
    size = size < sizeof kept - 1 - used ? size : sizeof kept - 1 - used;
    memcpy(kept + used, text, size);
    length = used + size;
}

/* If `heading` is in the first `reach` bytes, a new text starts after it. */
static bool begin_after(const char *heading, size_t reach, const char *text, size_t size, const char *its_kind)
{
    const char *found = memmem(text, size < reach ? size : reach, heading, strlen(heading));
    if (!found)
        return false;
    author = pthread_self();
    kind = its_kind;
    length = 0;
    found += strlen(heading);
    append(found, size - (size_t)(found - text));
    return true;
}

void sw_panic_text_read_go(const char *text, size_t size)
{
    is_rust = false;
    if (!begin_after("panic: ", strlen("panic: "), text, size, "panic") &&
        !begin_after("fatal error: ", strlen("fatal error: "), text, size, "fatal error"))
        append(text, size);
}

bool sw_panic_text_read_rust(const char *text, size_t size)
{
    bool begins = begin_after(" panicked at ", RUST_HEADING_MAX, text, size, "panic");
    if (begins)
        is_rust = true;
    else
        append(text, size);
    return begins;
}

bool sw_panic_text_is_new(void)
{
    return author == pthread_self();
}

static void add_to_message(sw_crash_note *note, const char *text, size_t size)
{
    size_t used = strnlen(note->panic_message, SW_CRASH_MESSAGE_SIZE - 1);
    size = size < SW_CRASH_MESSAGE_SIZE - 1 - used ? size : SW_CRASH_MESSAGE_SIZE - 1 - used;
    memcpy(note->panic_message + used, text, size);
    note->panic_message[used + size] = '\0';
}

void sw_panic_text_take(sw_crash_note *note)
{
    static const char *const endings[] = {"\n\ngoroutine ", "\n\nruntime stack:", "\n[signal ", "\nnote: run with",
                                          "\nstack backtrace:"};
    if (!sw_panic_text_is_new())
        return;
    author = 0;
    size_t size = length;
    for (size_t at = 0; at < sizeof endings / sizeof *endings; at++) {
        const char *ending = memmem(kept, size, endings[at], strlen(endings[at]));
        size = ending ? (size_t)(ending - kept) : size;
    }
    while (size && kept[size - 1] == '\n')
        size--;
    const char *name = kind;
    memcpy(note->panic_name, name, strlen(name) + 1);
    note->panic_message[0] = '\0';
    /* Since 1.73 Rust puts the place first, on a line of its own. Before, it quoted the message and added the place. */
    const char *place_end = is_rust && kept[0] != '\'' ? memmem(kept, size, ":\n", 2) : NULL;
    const char *message = place_end ? place_end + 2 : kept;
    add_to_message(note, message, size - (size_t)(message - kept));
    if (place_end) {
        add_to_message(note, ", ", 2);
        add_to_message(note, kept, (size_t)(place_end - kept));
    }
}
