/* Forks, starts threads, blocks signals and confines itself as servers do. It is not linked with the library. */
#include <dirent.h>
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>

#include "host.h"

static char **arguments;

/* For REQUIRE. */
const char *sw_result_detail(void)
{
    return "nothing";
}

BURNER(serve_request)
BURNER(work_unseen)
BURNER(work_in_the_open)

static int count_threads(void)
{
    int count = 0;
    DIR *directory = opendir("/proc/self/task");
    REQUIRE(directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += *entry->d_name != '.';
    closedir(directory);
    return count;
}

/* Returns its wait status. */
static int run_child(void (*run)(void))
{
    pid_t child = fork();
    if (child == 0) {
        run();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

static long microseconds_of(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
}

/* What the kernel has charged this process and its children, in nanoseconds. */
static void print_cpu(void)
{
    printf("%ld000\n", microseconds_of(RUSAGE_SELF) + microseconds_of(RUSAGE_CHILDREN));
    fflush(stdout);
}

static void be_alone(void)
{
    work_in_the_open(200);
    REQUIRE(count_threads() == 1);
}

static void fork_twice(void)
{
    be_alone();
    REQUIRE(run_child(be_alone) == 0);
}

static void check_threads(void)
{
    REQUIRE(run_child(fork_twice) == 0);
    printf("%d\n", count_threads());
}

static void serve_briefly(void)
{
    serve_request(6);
}

static void fork_for_each_request(void)
{
    for (int request = 0; request < 200; request++)
        REQUIRE(run_child(serve_briefly) == 0);
    print_cpu();
}

static int serve_on_thread(void *unused)
{
    (void)unused;
    serve_briefly();
    return 0;
}

static void start_a_thread_for_each_request(void)
{
    for (int request = 0; request < 200; request++) {
        thrd_t thread;
        REQUIRE(thrd_create(&thread, serve_on_thread, NULL) == thrd_success && thrd_join(thread, NULL) == thrd_success);
    }
    print_cpu();
}

static void block_all(int how)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(how, &all, NULL);
}

static void work_in_handler(int number)
{
    (void)number;
    serve_request(200);
}

static void work_with_signals_blocked(void)
{
    for (int round = 0; round < 30; round++) {
        block_all(SIG_BLOCK);
        work_unseen(7);
        block_all(SIG_UNBLOCK);
    }
    struct sigaction action = {.sa_handler = work_in_handler};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    print_cpu();
}

static void end_as_told(void)
{
    block_all(SIG_BLOCK);
    work_unseen(300);
    if (strcmp(arguments[2], "exit") == 0)
        exit(0);
    if (strcmp(arguments[2], "exec") == 0)
        execlp("true", "true", NULL);
    if (strcmp(arguments[2], "kill") == 0)
        raise(SIGKILL);
}

static void end_unsampled(void)
{
    run_child(end_as_told);
    print_cpu();
}

/* Kills the process for that call, or for any other. */
static void apply_filter(uint32_t number, bool is_forbidden)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, !is_forbidden, is_forbidden),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, steps}) == 0);
}

/* Makes no system call. */
static void count_up(long count)
{
    for (volatile long done = 0; done < count; done = done + 1)
        continue;
}

static void work_confined(void)
{
    long count = 0;
    for (long end = cpu_ms() + 100; cpu_ms() < end; count += 100000)
        count_up(100000);
    if (strcmp(arguments[2], "strict") == 0) {
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0L, 0L, 0L) == 0);
        count_up(2 * count);
        syscall(SYS_exit, 0);
    }
    apply_filter(SYS_exit_group, false);
    count_up(2 * count);
}

static void work_restricted(void)
{
    if (strcmp(arguments[2], "deny") == 0)
        apply_filter(SYS_clone3, true);
    else if (strcmp(arguments[2], "user") == 0)
        REQUIRE(setgid(65534) == 0 && setuid(65534) == 0);
    else
        REQUIRE(syscall(SYS_unshare, CLONE_NEWUSER | CLONE_NEWPID) == 0);
    REQUIRE(run_child(be_alone) == 0);
}

static void confine_child(void)
{
    REQUIRE(run_child(work_confined) == 0);
    print_cpu();
}

static void restrict_child(void)
{
    REQUIRE(run_child(work_restricted) == 0);
    print_cpu();
}

static void work_under_title(void)
{
    char title[200];
    snprintf(title, sizeof title, "%s", arguments[2]);
    memcpy(arguments[0], title, strlen(title) + 1);
    serve_request(60);
}

static void set_title(void)
{
    work_in_the_open(60);
    REQUIRE(run_child(work_under_title) == 0);
}

/* Waits until its input ends. */
static void hold_memory(void)
{
    size_t size = (size_t)64 << 20;
    char *block = malloc(size);
    REQUIRE(block);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)block)[at] = 1;
    getchar();
    free(block);
}

/* The daemon begins its work when its input has a line, and says when it is done. */
static void become_daemon(void)
{
    work_in_the_open(50);
    REQUIRE(daemon(0, 1) == 0 && getchar() == '\n');
    serve_request(300);
    printf("%d\n", count_threads());
}

static int exit_at_once(void *unused)
{
    (void)unused;
    _exit(0);
}

/* As Chromium's sandbox does, to change its root. */
static void clone_without_thread_storage(void)
{
    static _Alignas(16) char stack[16384];
    static char zeroes[16384];
    int flags = CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD;
    pid_t child = clone(exit_at_once, stack + sizeof stack, flags, NULL, NULL, zeroes, NULL);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* As Chromium's zygote starts a renderer: no handler hears of such a fork. */
static void confine_a_clone(void)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        apply_filter(SYS_timer_create, true);
        thrd_t thread;
        _exit(thrd_create(&thread, serve_on_thread, NULL) != thrd_success || thrd_join(thread, NULL) != thrd_success);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static pid_t work_in_a_clone(void)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    REQUIRE(child >= 0);
    if (child == 0)
        work_unseen(300);
    return child;
}

static void wait_for_a_clone(void)
{
    work_in_the_open(100);
    if (work_in_a_clone() == 0)
        _exit(0);
    REQUIRE(wait(NULL) > 0);
    print_cpu();
}

/* The clone is an orphan, and lives until the input ends. */
static void abandon_a_clone(void)
{
    if (work_in_a_clone() == 0)
        getchar();
}

static void outlive_a_clone(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && run_child(abandon_a_clone) == 0 && close(ends[1]) == 0);
    REQUIRE(read(ends[0], &(char){0}, 1) == 0);
}

static void load_plugin(void)
{
    void *plugin = dlopen(arguments[2], RTLD_NOW);
    REQUIRE(plugin && dlsym(RTLD_NEXT, "sw_version"));
    void (*burn_in_plugin)(long) = (void (*)(long))dlsym(plugin, "burn_in_plugin");
    burn_in_plugin(200);
    STAY_ON_STACK();
}

int main(int count, char **given)
{
    static const scenario scenarios[] = {
        {"threads", check_threads},
        {"short-processes", fork_for_each_request},
        {"short-threads", start_a_thread_for_each_request},
        {"blocked", work_with_signals_blocked},
        {"end", end_unsampled},
        {"confine", confine_child},
        {"restrict", restrict_child},
        {"title", set_title},
        {"memory", hold_memory},
        {"daemon", become_daemon},
        {"plugin", load_plugin},
        {"confine-clone", confine_a_clone},
        {"clone", clone_without_thread_storage},
        {"waited-clone", wait_for_a_clone},
        {"orphaned-clone", outlive_a_clone},
        {0},
    };
    arguments = given;
    run_scenario(scenarios, count > 1 ? given[1] : "");
}
