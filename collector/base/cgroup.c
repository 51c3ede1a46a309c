#include "base/cgroup.h"

#include <stdio.h>

#include "base/files.h"
#include "base/quantity.h"

#define LINE_BYTES (2 * PATH_MAX)

/* Whether a list with commas has the memory controller. */
static bool lists_memory(const char *list)
{
    return strstr(sw_path_make(",%s,", list).text, ",memory,") != NULL;
}

static FILE *open_in(const char *folder, const char *name)
{
    return fopen(sw_path_make("%s/%s", folder, name).text, "re");
}

/* Lines are ID:CONTROLLERS:PATH, and that of v2 has no controllers. Empty if there is no such group. */
static sw_path find_group(const char *proc, bool v2)
{
    sw_path group = {0};
    char line[LINE_BYTES];
    FILE *file = open_in(proc, "cgroup");
    while (file && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && (v2 ? !*controllers : lists_memory(controllers)))
            group = sw_path_make("%s", strsep(&rest, "\n"));
    }
    if (file)
        (void)fclose(file);
    return group;
}

/* From the file's line that starts with `prefix`. "max" is no number, and so no limit. */
static uint64_t read_limit(const char *folder, const char *name, const char *prefix)
{
    char line[128];
    uint64_t limit = UINT64_MAX;
    FILE *file = open_in(folder, name);
    while (file && fgets(line, sizeof line, file)) {
        uint64_t bytes = 0;
        sw_slice text = sw_slice_of(line, strcspn(line, "\n"));
        if (sw_slice_starts_with(text, prefix) &&
            sw_parse_size(sw_slice_after(text, strlen(prefix)), &bytes, &(sw_error){0}) == SW_OK)
            limit = bytes;
    }
    if (file)
        (void)fclose(file);
    return limit;
}

/* The mount shows the hierarchy from `root` down, which in a container is often the container's own group. */
static uint64_t lowest_limit(const char *proc, bool v2, const char *root, const char *mount)
{
    sw_path group = find_group(proc, v2);
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (!group.text[0] || strncmp(group.text, root, hidden) != 0)
        return UINT64_MAX;
    sw_path folder = sw_path_make("%s%s", mount, group.text + hidden);
    uint64_t lowest = UINT64_MAX;
    for (char *end = strchr(folder.text, '\0'); end && end >= folder.text + strlen(mount);
         end = strrchr(folder.text, '/')) {
        *end = '\0';
        uint64_t hard = read_limit(folder.text, v2 ? "memory.max" : "memory.limit_in_bytes", "");
        /* Under v1 this also tells of ancestors that the mount hides; under v2 the kernel throttles past it. */
        uint64_t other = v2 ? read_limit(folder.text, "memory.high", "")
                            : read_limit(folder.text, "memory.stat", "hierarchical_memory_limit ");
        lowest = SW_MIN(lowest, SW_MIN(hard, other));
    }
    return lowest;
}

uint64_t sw_cgroup_memory_limit(const char *proc)
{
    uint64_t lowest = UINT64_MAX;
    char line[LINE_BYTES];
    FILE *file = open_in(proc, "mountinfo");
    /* ID PARENT DEVICE ROOT MOUNT ... - TYPE SOURCE OPTIONS */
    while (file && fgets(line, sizeof line, file)) {
        char root[1024];
        char mount[1024];
        char type[16];
        char options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, mount) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2)
            continue;
        bool v2 = strcmp(type, "cgroup2") == 0;
        if (v2 || (strcmp(type, "cgroup") == 0 && lists_memory(options))) {
            uint64_t limit = lowest_limit(proc, v2, root, mount);
            lowest = SW_MIN(lowest, limit);
        }
    }
    if (file)
        (void)fclose(file);
    return lowest;
}
