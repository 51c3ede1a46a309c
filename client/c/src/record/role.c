#include "record/role.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "record/threads.h"

#define TITLE_SIZE 256

static const char words[] =
    " agent aof apply archiver autovacuum backend background beat bgsave broker cache checkpointer child cleaner"
    " collector compactor consumer controller coordinator daemon dispatcher executor flusher handler helper indexer io"
    " launcher leader listener loader logger logical main manager master monitor parallel parent pool primary process"
    " producer proxy rdb reader receiver renderer replica replication rewrite runner scheduler sender sentinel server"
    " slotsync startup stats supervisor walreceiver walsender walsummarizer walwriter watchdog watcher worker writer ";

static const char *title_place;
static char first_title[TITLE_SIZE];

/* Programs that set a title may point the C library's name at a copy, so its place is noted before main. */
__attribute__((constructor(101))) static void note_first_title(void)
{
    title_place = program_invocation_name;
    strncpy(first_title, title_place, sizeof first_title - 1);
}

static bool is_listed(const char *word, size_t size)
{
    for (const char *at = words; at[1]; at = strchr(at + 1, ' ')) {
        if (strncmp(at + 1, word, size) == 0 && at[1 + size] == ' ')
            return true;
    }
    return false;
}

/* Takes words for as long as `separator` alone lies between them. */
static sw_role take_words(const char *text, char separator)
{
    sw_role role = {0};
    for (size_t used = 0;;) {
        size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz");
        bool is_whole = !text[size] || text[size] == ' ' || text[size] == separator;
        if (!is_whole || !is_listed(text, size) || used + 1 + size >= sizeof role.text)
            return role;
        if (used)
            role.text[used++] = ' ';
        memcpy(role.text + used, text, size);
        used += size;
        if (text[size] != separator)
            return role;
        text += size + 1;
    }
}

/* PostgreSQL names a client's process "USER DATABASE HOST(PORT) ..." or "USER DATABASE [local] ...". */
static bool names_a_client(const char *text)
{
    const char *port = strchr(text, '(');
    size_t digits = port ? strspn(port + 1, "0123456789") : 0;
    return strstr(text, " [local]") || (digits && port[1 + digits] == ')');
}

sw_role sw_role_of_title(const char *title)
{
    size_t name_size = strcspn(title, " ");
    if (!name_size || title[name_size - 1] != ':' || !title[name_size]) {
        /* As in "redis-rdb-bgsave *:6379". What follows such a name may be the arguments. */
        const char *dash = memchr(title, '-', name_size);
        return dash && !memchr(title, '/', name_size) ? take_words(dash + 1, '-') : (sw_role){0};
    }
    const char *rest = title + name_size + 1;
    if (strncmp(title, "postgres: ", name_size + 1) != 0)
        return take_words(rest, ' ');
    size_t cluster_size = strcspn(rest, " ");
    if (cluster_size && rest[cluster_size - 1] == ':' && rest[cluster_size])
        rest += cluster_size + 1;
    if (!names_a_client(rest))
        return take_words(rest, ' ');
    return strncmp(rest, "walsender ", strlen("walsender ")) == 0 ? (sw_role){"walsender"} : (sw_role){"backend"};
}

sw_role sw_role_of_this_process(void)
{
    if (!title_place || strncmp(title_place, first_title, sizeof first_title - 1) == 0)
        return (sw_role){0};
    /* Another thread may be writing it. */
    char title[TITLE_SIZE] = "";
    strncpy(title, title_place, sizeof title - 1);
    return sw_role_of_title(title);
}

sw_role sw_role_of_process(pid_t id)
{
    char title[TITLE_SIZE] = "";
    char name[TITLE_SIZE] = "";
    sw_threads_read_file(id, "cmdline", title, sizeof title);
    sw_threads_read_name(id, name);
    bool has_changed = strstr(title, ": ") || (strchr(title, ' ') && strncmp(title, name, strlen(name)) != 0);
    return has_changed ? sw_role_of_title(title) : (sw_role){0};
}
