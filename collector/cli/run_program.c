#include "cli/run_program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define INTERPRETERS_MAX 4

static bool find_in_path(const char *name, char file[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(file, PATH_MAX, "%s", name) < PATH_MAX;
    const char *directory = getenv("PATH");
    for (directory = directory ? directory : "/bin:/usr/bin";; directory++) {
        int size = (int)strcspn(directory, ":");
        struct stat status;
        if (snprintf(file, PATH_MAX, "%.*s%s%s", size, directory, size ? "/" : "", name) < PATH_MAX &&
            stat(file, &status) == 0 && S_ISREG(status.st_mode) && access(file, X_OK) == 0)
            return true;
        directory += size;
        if (!*directory)
            return false;
    }
}

static bool gains_privileges(int file)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
           (getuid() != 0 && fgetxattr(file, "security.capability", NULL, 0) > 0);
}

static void inspect_elf(int file, const Elf64_Ehdr *header, sw_program_facts *facts)
{
    char loader[256] = "";
    for (size_t i = 0; header->e_ident[EI_CLASS] == ELFCLASS64 && i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(file, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) != sizeof segment)
            return;
        if (segment.p_type == PT_INTERP && pread(file, loader, sizeof loader - 1, (off_t)segment.p_offset) <= 0)
            return;
    }
    facts->refuses_library = header->e_ident[EI_CLASS] != ELFCLASS64 || strstr(loader, "ld-musl");
    if (facts->refuses_library)
        facts->obstacle = "is not a 64-bit program for glibc";
    else if (!*loader && !strstr(facts->file, "ld-linux"))
        facts->obstacle = "is statically linked, so no library can be preloaded into it";
    else if (gains_privileges(file))
        facts->obstacle = "is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD";
}

void sw_program_inspect(const char *name, sw_program_facts *facts)
{
    *facts = (sw_program_facts){0};
    bool is_script = find_in_path(name, facts->file);
    for (int depth = 0; is_script && depth <= INTERPRETERS_MAX; depth++) {
        int file = open(facts->file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file < 0)
            return;
        union {
            Elf64_Ehdr header;
            char line[256];
        } start = {.line = ""};
        ssize_t size = pread(file, &start, sizeof start - 1, 0);
        is_script = size > 2 && strncmp(start.line, "#!", 2) == 0;
        if (is_script) {
            const char *interpreter = start.line + 2 + strspn(start.line + 2, " \t");
            snprintf(facts->file, sizeof facts->file, "%.*s", (int)strcspn(interpreter, " \t\n"), interpreter);
        } else if (size >= (ssize_t)sizeof start.header && memcmp(start.header.e_ident, ELFMAG, SELFMAG) == 0) {
            inspect_elf(file, &start.header, facts);
        }
        close(file);
    }
}

/* Job control stops this process together with the program, so those signals keep their effect. */
static sigset_t signals_to_pass_on(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    return signals;
}

/* Returns the child, or -1 with errno set. */
static pid_t start_child(char *const *arguments, const sigset_t *mask, const struct sigaction *child_action)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid();
    pid_t child = fork();
    int reason = errno;
    if (child == 0) {
        /* SIGKILL cannot be passed on in any other way. */
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
            raise(SIGKILL);
        sigaction(SIGCHLD, child_action, NULL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(arguments[0], arguments);
        reason = errno;
        (void)!write(failure[1], &reason, sizeof reason);
        _exit(SW_EXIT_NOT_FOUND);
    }
    close(failure[1]);
    if (child > 0 && read(failure[0], &reason, sizeof reason) > 0) {
        waitpid(child, NULL, 0);
        child = -1;
    }
    close(failure[0]);
    errno = reason;
    return child;
}

/* A pipe's other end must see it close when the program closes it. */
static void release_standard_streams(void)
{
    int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0)
        return;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (nothing > STDOUT_FILENO)
        close(nothing);
}

/* A terminal signals the whole process group, except that it tells only the session's leader of a hang-up. */
static bool has_not_reached(pid_t child, const siginfo_t *signal)
{
    if (signal->si_code == SI_KERNEL)
        return (signal->si_signo == SIGHUP && getsid(0) == getpid()) || getpgid(child) != getpgrp();
    return signal->si_code <= 0 && signal->si_pid != child;
}

/* Orphans too. True once `child` has ended. */
static bool reap(pid_t child, sw_child_listener listener, int *outcome)
{
    for (;;) {
        siginfo_t ending = {0};
        if (waitid(P_ALL, 0, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || !ending.si_pid)
            return false;
        listener.ended(listener.context, ending.si_pid, ending.si_code == CLD_EXITED ? 0 : ending.si_status);
        waitpid(ending.si_pid, NULL, 0);
        *outcome = ending.si_code == CLD_EXITED ? ending.si_status : -ending.si_status;
        if (ending.si_pid == child)
            return true;
    }
}

int sw_program_run(char *const *arguments, sw_child_listener listener, sw_error *error)
{
    sigset_t signals = signals_to_pass_on();
    sigset_t mask;
    struct sigaction child_action;
    sigprocmask(SIG_BLOCK, &signals, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child_action);
    /* An orphan that init adopted would take its CPU out of the total for this process's descendants. */
    prctl(PR_SET_CHILD_SUBREAPER, 1L);
    pid_t child = start_child(arguments, &mask, &child_action);
    if (child < 0) {
        int status = errno == ENOENT ? SW_EXIT_NOT_FOUND : SW_EXIT_CANNOT_EXECUTE;
        return SW_FAIL(error, status, "cannot run %s: %s", arguments[0], strerror(errno));
    }
    release_standard_streams();
    listener.started(listener.context, child);

    int outcome = 0;
    while (!reap(child, listener, &outcome)) {
        siginfo_t signal;
        int number = sigwaitinfo(&signals, &signal);
        if (number > 0 && number != SIGCHLD && has_not_reached(child, &signal))
            kill(child, number);
    }
    return outcome;
}

int sw_program_imitate_signal(int signal_number)
{
    prctl(PR_SET_DUMPABLE, 0);
    signal(signal_number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(signal_number);
    return 128 + signal_number;
}
