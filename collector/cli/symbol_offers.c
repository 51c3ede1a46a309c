/* A message is an `offer` with the open file, which so stays readable after its program has ended. */
#include "cli/symbol_offers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "cli/answer.h"
#include "cli/local_symbols.h"
#include "symbols/index_codec.h"

#define BUILDS_MAX 65536
#define MEMORY_BYTES_MAX ((uint64_t)2 << 30)
/* Of the cgroup's limit, which the program shares. */
#define MEMORY_DIVISOR 8
#define CPU_SECONDS_MAX 120
#define CALL_SECONDS_MAX 300L
#define RETRY_PAUSE_MS 15000
#define LOWEST_PRIORITY 19
#define FIRST_FREE_FILE 3

typedef struct {
    sw_build_id build_id;
    char path[PATH_MAX]; /* sent up to its NUL */
} offer;

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} file_message;

/* Fails if the collector does not answer the question, as when the token lacks the scope. */
static sw_status ask_if_wanted(sw_remote *remote, const sw_elf_summary *local, bool *is_wanted, sw_error *error)
{
    sw_buffer target = {0};
    sw_buffer_printf(&target, "/v1/symbols/stored?build_id=%s", local->build_id.text);
    sw_status status = sw_remote_get(remote, &target, error);
    sw_buffer_free(&target);
    SW_TRY(status);
    sw_json_document document;
    sw_json stored = sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error);
    sw_slice detail = sw_json_text(sw_json_require(stored, "detail"));
    *is_wanted = local->has_unwind_rules && sw_answer_number(stored, "unwind_rules") == 0;
    for (sw_names_detail poorer = 0; poorer < local->detail; poorer++)
        *is_wanted |= sw_slice_is(detail, sw_names_details[poorer]);
    return sw_answer_close(&document, error);
}

static void send_symbols(sw_remote *remote, const sw_local_symbols *local, const char *path,
                         const sw_elf_limits *limits)
{
    sw_index index;
    sw_buffer body = {0};
    sw_buffer target = {0};
    sw_error ignored;
    sw_status status = sw_local_symbols_read(local, limits, &index, &ignored);
    sw_index_set_name(&index, sw_text(path));
    if (status == SW_OK)
        status = sw_index_encode(&index, &body, &ignored);
    sw_index_free(&index);
    sw_buffer_printf(&target, "/v1/symbols");
    if (status == SW_OK)
        (void)sw_remote_post(remote, &target, sw_buffer_slice(&body), NULL, &ignored);
    sw_buffer_free(&body);
    sw_buffer_free(&target);
}

/* While the collector is away it waits, for as long as the command runs. False if no more is to be offered. */
static bool deal_with(sw_remote *remote, int socket, const offer *given, int file, const sw_elf_limits *limits)
{
    sw_local_symbols local;
    sw_status status = SW_OK;
    bool is_wanted = false;
    /* The library has already named what a file exports. */
    if (sw_local_symbols_open(&local, file, given->path, &given->build_id) && local.summary.detail > SW_NAMES_EXPORTS) {
        struct pollfd hang_up = {.fd = socket, .events = POLLRDHUP};
        do
            status = ask_if_wanted(remote, &local.summary, &is_wanted, &(sw_error){0});
        while (status == SW_ERR_BUSY && poll(&hang_up, 1, RETRY_PAUSE_MS) == 0);
    }
    if (status == SW_OK && is_wanted)
        send_symbols(remote, &local, given->path, limits);
    sw_local_symbols_close(&local);
    return status == SW_OK;
}

/* Gives the file, or -1 once the command has ended. */
static int receive(int socket, offer *given)
{
    *given = (offer){0};
    file_message control;
    struct msghdr message = {.msg_iov = &(struct iovec){given, sizeof *given - 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int file = -1;
    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&message))
        memcpy(&file, CMSG_DATA(&control.header), sizeof file);
    return file;
}

/* It keeps no pipe of the command open, gets none of its terminal's signals, and is the first to go when memory ends.
 */
static void stand_aside(int socket)
{
    setsid();
    prctl(PR_SET_NAME, "sw-symbols");
    setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
    signal(SIGCHLD, SIG_DFL);
    dup2(socket, FIRST_FREE_FILE);
    closefrom(FIRST_FREE_FILE + 1);
    int nothing = open("/dev/null", O_RDWR);
    for (int standard = 0; standard < FIRST_FREE_FILE; standard++)
        dup2(nothing, standard);
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) {
        (void)!write(score, "1000", strlen("1000"));
        close(score);
    }
}

static _Noreturn void serve(int socket, const sw_remote_settings *collector)
{
    stand_aside(socket);
    uint64_t shared = sw_cgroup_memory_limit("/proc/self");
    sw_elf_limits limits = {.memory_bytes_max = SW_MIN(shared / MEMORY_DIVISOR, MEMORY_BYTES_MAX),
                            .cpu_seconds_max = CPU_SECONDS_MAX};
    sw_memory_set_limit(limits.memory_bytes_max);
    sw_remote remote;
    bool goes_on = sw_remote_open(&remote, collector, &(sw_error){0}) == SW_OK;
    curl_easy_setopt(remote.curl, CURLOPT_TIMEOUT, CALL_SECONDS_MAX);
    offer given;
    for (int file; goes_on && (file = receive(FIRST_FREE_FILE, &given)) >= 0;)
        goes_on = deal_with(&remote, FIRST_FREE_FILE, &given, file, &limits);
    _exit(0);
}

void sw_symbol_offers_start(sw_symbol_offers *offers, const sw_remote_settings *collector)
{
    int ends[2];
    /* A container's first process would adopt the other, whose CPU would then be taken for the program's. */
    if (getpid() == 1 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        if (fork() == 0)
            serve(ends[1], collector);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    /* The command may have been started without its standard streams, and replaces them later. */
    int socket = fcntl(ends[0], F_DUPFD_CLOEXEC, FIRST_FREE_FILE);
    close(ends[0]);
    close(ends[1]);
    *offers = (sw_symbol_offers){.is_started = socket >= 0, .socket = socket};
}

void sw_symbol_offers_add(void *context, const char *path, const char *readable_path, const char *build_id)
{
    sw_symbol_offers *offers = context;
    if (!offers->is_started || offers->offered.keys.count == BUILDS_MAX ||
        sw_key_set_find(&offers->offered, sw_text(build_id)) != SW_NO_KEY)
        return;
    int file = sw_regular_file_open(readable_path);
    if (file < 0)
        return;
    offer given = {.build_id = sw_build_id_parse(sw_text(build_id))};
    snprintf(given.path, sizeof given.path, "%s", path);
    file_message control = {.bytes = {0}};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &file, sizeof file);
    struct msghdr message = {.msg_iov = &(struct iovec){&given, offsetof(offer, path) + strlen(given.path)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    /* When the socket is full, the build's next batch brings it here again. */
    if (sendmsg(offers->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        (void)sw_key_set_add(&offers->offered, sw_text(build_id));
    else if (errno == EPIPE || errno == ECONNRESET)
        sw_symbol_offers_stop(offers);
    close(file);
}

void sw_symbol_offers_stop(sw_symbol_offers *offers)
{
    if (offers->is_started)
        close(offers->socket);
    sw_key_set_free(&offers->offered);
    *offers = (sw_symbol_offers){0};
}
