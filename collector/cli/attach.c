/* stackwell attach: has libstackwell's supervisor sample running processes from outside. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/client.h"
#include "cli/commands.h"

#define PAUSE_NS (250 * SW_MILLISECOND)

typedef struct {
    sw_client_settings client;
    sw_text_list process_ids;
    const char *cgroup;
    const char *duration;
} attach_settings;

#define AT(member) offsetof(attach_settings, member)

static const sw_option options[] = {
    {"pid", SW_OPTION_LIST, AT(process_ids), "PID", NULL, "a process, with its present and future children"},
    {"cgroup", SW_OPTION_TEXT, AT(cgroup), "DIR", NULL, "all that runs in this cgroup and below it"},
    {"for", SW_OPTION_TEXT, AT(duration), "TIME", NULL, "one capture this long; by default it stays on"},
    SW_CLIENT_OPTIONS("for what is unsent; by default that waits in memory"),
};

/* 0 unless the text is one. */
static int32_t process_id_in(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits < 10 && !text[digits] ? (int32_t)strtol(text, NULL, 10) : 0;
}

/* Of the cgroup, or of the first process's program. */
static void find_name(const attach_settings *settings, char *name, size_t capacity)
{
    if (settings->cgroup) {
        snprintf(name, capacity, "%s", settings->cgroup);
        for (size_t size = strlen(name); size > 1 && name[size - 1] == '/';)
            name[--size] = '\0';
        return;
    }
    snprintf(name, capacity, "/proc/%s/comm", settings->process_ids.items[0]);
    FILE *file = fopen(name, "re");
    if (!file || !fgets(name, (int)capacity, file) || *name == '\n')
        snprintf(name, capacity, "unknown");
    name[strcspn(name, "\n")] = '\0';
    if (file)
        fclose(file);
}

static bool attach_all(sw_client *client, const attach_settings *settings)
{
    if (settings->cgroup)
        return client->library.supervisor_attach_cgroup(client->supervisor, settings->cgroup) == 0;
    for (size_t i = 0; i < settings->process_ids.count; i++) {
        if (client->library.supervisor_attach(client->supervisor, process_id_in(settings->process_ids.items[i])) != 0)
            return false;
    }
    return true;
}

static void wait_for_end(sw_client *client, int64_t duration_ns, const sigset_t *signals)
{
    int64_t start_ns = sw_clock_monotonic();
    while (client->library.supervisor_is_attached(client->supervisor)) {
        int64_t left_ns = duration_ns ? duration_ns - (sw_clock_monotonic() - start_ns) : PAUSE_NS;
        struct timespec pause = {.tv_nsec = left_ns < PAUSE_NS ? left_ns : PAUSE_NS};
        if (left_ns <= 0 || sigtimedwait(signals, NULL, &pause) > 0)
            return;
    }
}

static int supervise(sw_client *client, const attach_settings *settings, int64_t duration_ns, sw_error *error)
{
    if (sw_client_library_load(&client->library, settings->client.library, error) != SW_OK)
        return SW_EXIT_FAILURE;
    char name[PATH_MAX];
    find_name(settings, name, sizeof name);
    /* A capture is taken as it was asked for, whatever orders the service has. */
    if (sw_client_set(client, "steering", duration_ns ? "false" : NULL, error) != SW_OK ||
        sw_client_configure(client, &settings->client, name, error) != SW_OK)
        return SW_EXIT_USAGE;

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sw_raise_descriptor_limit();
    int result = sw_client_start(client, &settings->client, NULL);
    int outcome = 0;
    if (result != 0 || !attach_all(client, settings)) {
        outcome = result == SW_CLIENT_INVALID ? SW_EXIT_USAGE : SW_EXIT_FAILURE;
        (void)SW_FAIL(error, outcome, "%s", client->library.result_detail());
    } else {
        wait_for_end(client, duration_ns, &signals);
    }
    if (!sw_client_stop(client, &settings->client) && !outcome)
        outcome = SW_FAIL(error, SW_EXIT_FAILURE, "the profile is incomplete: %s", client->library.result_detail());
    if (settings->client.json)
        sw_client_print_outcome(outcome ? error->detail : NULL, stdout);
    return outcome;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const attach_settings *settings = context;
    if (!settings->process_ids.count == !settings->cgroup)
        return SW_FAIL(error, SW_EXIT_USAGE, "give either --pid or --cgroup");
    for (size_t i = 0; i < settings->process_ids.count; i++) {
        if (!process_id_in(settings->process_ids.items[i]))
            return SW_FAIL(error, SW_EXIT_USAGE, "--pid must be the number of one process; repeat it for more");
    }
    int64_t duration_ns = 0;
    if (settings->duration &&
        (sw_parse_duration(sw_text(settings->duration), &duration_ns, error) != SW_OK || duration_ns <= 0))
        return SW_FAIL(error, SW_EXIT_USAGE, "--for must be a time above zero, such as 30s");
    sw_client client = {0};
    int outcome = supervise(&client, settings, duration_ns, error);
    sw_buffer_free(&client.text);
    return outcome;
}

const sw_command sw_command_attach = {
    .name = "attach",
    .summary = "Profile running processes, with no restart",
    .description =
        "Samples processes through the kernel's perf events, and puts nothing into them. It ends when they do,\n"
        "after --for, or at SIGINT or SIGTERM, and exits with 0 once all samples are stored. Until then it takes\n"
        "the collector's orders, unless --for is given.\n",
    .examples = "  stackwell attach --pid 1234 --service web --for 30s\n"
                "  stackwell attach --cgroup /sys/fs/cgroup/system.slice/nginx.service --service web\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(attach_settings),
    .run = run,
};
