/* The sampling thread. It never takes the GIL and sends no signal, so it sees a thread wherever that is, in a C call or
 * a hang too, and the application does not notice.
 *
 * Each tick reads every Python thread's CPU clock. A thread whose clock stands still lengthens its previous row, which
 * keeps idle threads cheap. Any other gets a new row, which says whether it was found running. */
#include "native.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>

enum {
    ROWS_BYTES_MAX = 8 << 20,
    THREADS_MAX = 16384,
    READ_ATTEMPTS = 6,
    TORN_TICKS_MAX = 3,
    /* With very many threads, ticks are spaced out so as to take at most this share of a core for each 100 Hz. */
    COST_PERCENT_MAX = 3,
};

/* How long Python may leave the rows untaken, which it does only while a C call holds the GIL, before a rescue. */
#define RESCUE_AFTER_NS (5 * SW_SECOND)
#define RESCUE_WHEN_ENDING_NS (500 * SW_MILLISECOND)
#define ENDING_NS_MAX (2500 * SW_MILLISECOND)
#define NO_ROW SIZE_MAX

typedef struct {
    const PyThreadState *state;
    uint64_t state_id;
    clockid_t clock;
    bool has_left;
    int64_t clock_ns;
    size_t idle_row; /* its offset in the rows */
    sw_call innermost;
    uint32_t root;
    int torn_ticks; /* in a row, whose time the next row takes */
    int64_t torn_wall_ns;
    long sleeps; /* the kernel's count, when it was last asked */
} thread;

atomic_int sw_sampler_bell, sw_recorder_bell;
_Thread_local bool sw_is_own_thread;

static pthread_t sampling_thread;
static bool is_started;
static atomic_bool is_stopping;
static const PyThreadState *_Atomic collecting;

/* sw_lock guards these. */
static struct {
    PyInterpreterState *interpreter;
    sw_buffer threads;
    uint64_t newest_state_id; /* when the list of threads was last read whole */
    sw_harvest harvest;
    int64_t period_ns, began_ns, previous_ns;
    int64_t untaken_ns, untaken_cpu_ns, untaken_samples;
    unsigned seed;
} sampler;

static thread *first_thread(void)
{
    return (thread *)sampler.threads.data;
}

static thread *end_of_threads(void)
{
    return (thread *)(sampler.threads.data + sampler.threads.size);
}

static uint32_t id_of(clockid_t clock)
{
    return ~(uint32_t)clock >> 3;
}

/* The thread may have ended, so the C library gets a copy of its descriptor, of which it reads only the id. */
static bool find_clock(unsigned long ident, clockid_t *clock)
{
    _Alignas(64) char descriptor[2048] = {0};
    struct iovec local = {descriptor, sizeof descriptor};
    struct iovec remote = {(void *)ident, sizeof descriptor}; /* NOLINT(performance-no-int-to-ptr) */
    return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) > 0 &&
           pthread_getcpuclockid((pthread_t)descriptor, clock) == 0 && id_of(*clock) != 0;
}

/* A new thread is taken to have used no more than `cpu_ns_max` since the previous tick. */
static thread *watch(const PyThreadState *state, uint64_t state_id, clockid_t clock, int64_t cpu_ns_max)
{
    for (thread *each = first_thread(); each != end_of_threads(); each++)
        if (each->clock == clock) {
            each->state = state;
            each->state_id = state_id;
            return each;
        }
    int64_t clock_ns = sw_clock_ns(clock);
    thread added = {state, state_id, clock, .clock_ns = Py_MAX(0, clock_ns - cpu_ns_max), .idle_row = NO_ROW};
    if (clock_ns < 0 || !sw_buffer_add(&sampler.threads, &added, sizeof added, THREADS_MAX * sizeof added))
        return NULL;
    return end_of_threads() - 1;
}

/* New states join at the head of the interpreter's list, so the search ends at the newest of the previous one. */
static void find_new_threads(int64_t cpu_ns_max)
{
    const PyThreadState *state = PyInterpreterState_ThreadHead(sampler.interpreter);
    uint64_t known_id = sampler.newest_state_id;
    uint64_t newest_id = known_id;
    uint64_t unready_id = UINT64_MAX;
    PyThreadState copy;
    for (int count = 0; state; state = copy.next, count++) {
        if (count == THREADS_MAX || !sw_peek(&copy, state, sizeof copy) || copy.interp != sampler.interpreter)
            return;
        if (copy.id <= known_id)
            break;
        clockid_t clock;
        newest_id = Py_MAX(newest_id, copy.id);
        /* Until a thread runs, its state may name its creator. */
        if (!sw_state_has_frames(&copy) || !find_clock(copy.thread_id, &clock) ||
            !watch(state, copy.id, clock, cpu_ns_max))
            unready_id = copy.id;
    }
    sampler.newest_state_id = Py_MIN(newest_id, unready_id - 1);
}

/* Whether a thread that is on no core was taken off one in the midst of its work, and has not just woken. */
static bool is_preempted(thread *watched, bool was_mostly_running)
{
    static const char sleeps_key[] = "\nvoluntary_ctxt_switches:";
    char text[4096];
    (void)snprintf(text, sizeof text, "/proc/self/task/%u/status", id_of(watched->clock));
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return true;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[Py_MAX(size, 0)] = '\0';
    const char *sleeps = strstr(text, sleeps_key);
    long earlier_sleeps = watched->sleeps;
    watched->sleeps = sleeps ? strtol(sleeps + strlen(sleeps_key), NULL, 10) : 0;
    return strstr(text, "\nState:\tR") && (was_mostly_running || watched->sleeps == earlier_sleeps);
}

void sw_rows_count_dropped(void)
{
    sampler.harvest.dropped++;
}

bool sw_rows_add(const sw_row *row, const sw_call *calls)
{
    sw_buffer *rows = &sampler.harvest.rows;
    size_t size = rows->size;
    if (sw_buffer_add(rows, row, sizeof *row, ROWS_BYTES_MAX) &&
        sw_buffer_add(rows, calls, row->depth * sizeof *calls, ROWS_BYTES_MAX))
        return true;
    rows->size = size;
    sw_rows_count_dropped();
    return false;
}

/* Fills in the row's tag and depth, and gives whether the thread held the GIL. The depth is 0 if it runs no Python. */
static bool read_thread(thread *watched, sw_row *row, sw_stack *stack)
{
    for (int attempt = 1; attempt <= READ_ATTEMPTS; attempt++) {
        PyThreadState copy;
        if (!sw_peek(&copy, watched->state, sizeof copy) || copy.id != watched->state_id ||
            copy.interp != sampler.interpreter)
            return false;
        bool holds_gil = sw_state_holds_gil(watched->state, &copy);
        row->tag = sw_tag_of(copy.context);
        stack->depth = 0;
        if (collecting == watched->state)
            stack->calls[stack->depth++] = (sw_call){SW_FUNCTION_COLLECTOR, 0};
        if (!sw_stack_read(stack, watched->state, &copy, row->time_ns)) {
            if (!sw_state_has_frames(&copy))
                return false;
            continue;
        }
        /* A call that has just returned or yielded may have no caller, so a new root must be seen twice, and one that
         * is a generator at each attempt. */
        uint32_t earlier_root = watched->root;
        watched->root = stack->calls[stack->depth - 1].function;
        if (watched->root == earlier_root && (!stack->starts_in_generator || attempt == READ_ATTEMPTS)) {
            row->depth = stack->depth;
            return holds_gil;
        }
    }
    stack->calls[0] = (sw_call){SW_FUNCTION_CUT, 0};
    row->depth = 1;
    return false;
}

static void sample_thread(thread *watched, int64_t clock_ns, int64_t now_ns, int64_t wall_ns)
{
    static sw_stack stack;
    sw_row row = {now_ns, wall_ns, Py_MAX(0, clock_ns - watched->clock_ns), 0, id_of(watched->clock), 1, 0, 0};
    if (!row.cpu_ns && watched->idle_row != NO_ROW) {
        sw_row *idle = (sw_row *)(sampler.harvest.rows.data + watched->idle_row);
        idle->count++;
        idle->wall_ns += wall_ns;
        sampler.untaken_samples++;
        return;
    }
    bool was_on_core = row.cpu_ns && sw_clock_ns(watched->clock) > clock_ns;
    bool is_running = read_thread(watched, &row, &stack);
    watched->idle_row = NO_ROW;
    row.wall_ns += watched->torn_wall_ns;
    if (row.depth == 1 && stack.calls[0].function == SW_FUNCTION_CUT && ++watched->torn_ticks <= TORN_TICKS_MAX) {
        watched->torn_wall_ns = row.wall_ns;
        return;
    }
    watched->torn_wall_ns = watched->torn_ticks = 0;
    watched->clock_ns = clock_ns;
    if (!row.depth)
        return;
    /* Asking the kernel is dear, so it is kept for threads that look like being in a long C call. */
    bool was_mostly_running = row.cpu_ns > wall_ns / 2;
    bool has_stayed = memcmp(&watched->innermost, stack.calls, sizeof(sw_call)) == 0 && row.cpu_ns > wall_ns / 10;
    is_running = is_running || (was_on_core && sw_clock_ns(watched->clock) > clock_ns) ||
                 ((was_mostly_running || has_stayed) && is_preempted(watched, was_mostly_running));
    watched->innermost = stack.calls[0];
    row.kind = is_running && row.cpu_ns ? SW_ROW_RUNNING : SW_ROW_WAITING;
    size_t offset = sampler.harvest.rows.size;
    if (sw_rows_add(&row, stack.calls)) {
        watched->idle_row = row.cpu_ns ? NO_ROW : offset;
        sampler.untaken_cpu_ns += row.cpu_ns;
        sampler.untaken_samples++;
    }
}

static void tick(void)
{
    int64_t now_ns = sw_clock_ns(CLOCK_MONOTONIC);
    int64_t wall_ns = now_ns - sampler.previous_ns;
    sampler.previous_ns = now_ns;
    /* A process that was itself stopped has not kept Python from the rows. */
    sampler.untaken_ns += Py_MIN(wall_ns, 2 * sampler.period_ns + 50 * SW_MILLISECOND);
    find_new_threads(2 * wall_ns);
    thread *threads = first_thread();
    size_t count = sampler.threads.size / sizeof *threads;
    for (size_t at = count; at-- > 0;) {
        int64_t clock_ns = sw_clock_ns(threads[at].clock);
        if (clock_ns < 0)
            threads[at] = threads[--count];
        else if (!threads[at].has_left)
            sample_thread(&threads[at], clock_ns, now_ns, wall_ns);
    }
    sampler.threads.size = count * sizeof *threads;
}

static void forget_rows(void)
{
    sampler.harvest.rows = (sw_buffer){0};
    sampler.untaken_ns = sampler.untaken_cpu_ns = sampler.untaken_samples = 0;
    for (thread *each = first_thread(); each != end_of_threads(); each++)
        each->idle_row = NO_ROW;
}

static void rescue_rows(void)
{
    sampler.untaken_ns = 0;
    if (sampler.harvest.rows.size && sw_rescue_start(&sampler.harvest.rows, sampler.untaken_samples)) {
        sampler.harvest.rescued_ns += sampler.untaken_cpu_ns;
        free(sampler.harvest.rows.data);
        forget_rows();
    }
}

/* The time varies, so as not to fall in step with the application's own timers. The first ticks come faster, so that a
 * process that lives for a few milliseconds has samples too. */
static int64_t time_to_next_tick(int64_t cost_ns)
{
    int64_t period_ns = Py_MIN(sampler.period_ns, SW_MILLISECOND + (sampler.previous_ns - sampler.began_ns) / 4);
    period_ns = Py_MAX(period_ns, cost_ns * 100 / COST_PERCENT_MAX * period_ns / (10 * SW_MILLISECOND));
    return period_ns * (768 + rand_r(&sampler.seed) % 513) / 1024;
}

/* Python is sending the last batch, and then ends the process. This sees to it that the process ends regardless. */
static void oversee_ending(void)
{
    int64_t deadline_ns = sw_clock_ns(CLOCK_MONOTONIC) + ENDING_NS_MAX;
    pthread_mutex_lock(&sw_lock);
    sampler.untaken_ns = INT64_MAX / 2;
    pthread_mutex_unlock(&sw_lock);
    struct timespec pause = {0, RESCUE_WHEN_ENDING_NS};
    nanosleep(&pause, NULL);
    pthread_mutex_lock(&sw_lock);
    bool is_hung = sampler.untaken_ns >= INT64_MAX / 2;
    if (is_hung)
        rescue_rows();
    pthread_mutex_unlock(&sw_lock);
    while (!is_hung && !is_stopping && sw_clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        sw_bell_wait(&sw_sampler_bell, deadline_ns - sw_clock_ns(CLOCK_MONOTONIC));
    sw_ending_release();
}

static void *run(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "stackwell");
    int64_t due_ns = 0;
    int64_t cost_ns = 0;
    while (!is_stopping && !sw_ending_signal) {
        pthread_mutex_lock(&sw_lock);
        int64_t now_ns = sw_clock_ns(CLOCK_MONOTONIC);
        if (!sampler.period_ns) {
            due_ns = 0;
        } else if (!due_ns || due_ns - now_ns > 4 * sampler.period_ns + 100 * cost_ns) {
            due_ns = now_ns + time_to_next_tick(cost_ns);
        } else if (now_ns >= due_ns) {
            tick();
            int64_t cpu_ns = sw_clock_ns(CLOCK_THREAD_CPUTIME_ID);
            cost_ns += (cpu_ns - sampler.harvest.sampler_ns - cost_ns) / 32;
            sampler.harvest.sampler_ns = cpu_ns;
            /* A late tick is made up for, unless it is so late that the next would follow at once. */
            due_ns = Py_MAX(due_ns + time_to_next_tick(cost_ns), now_ns + SW_MILLISECOND / 2);
            if (sampler.untaken_ns > RESCUE_AFTER_NS)
                rescue_rows();
        }
        pthread_mutex_unlock(&sw_lock);
        sw_bell_wait(&sw_sampler_bell, due_ns ? due_ns - sw_clock_ns(CLOCK_MONOTONIC) : 3600 * SW_SECOND);
    }
    if (sw_ending_signal)
        oversee_ending();
    return NULL;
}

void sw_sampler_reset(void)
{
    free(sampler.threads.data);
    free(sampler.harvest.rows.data);
    memset(&sampler, 0, sizeof sampler);
    is_started = false;
    is_stopping = false;
    collecting = NULL;
}

int sw_sampler_start(void)
{
    int probe;
    if (is_started)
        return EBUSY;
    if (!sw_peek(&probe, &is_stopping, 1))
        return errno;
    sampler.interpreter = PyInterpreterState_Get();
    sampler.seed = (unsigned)sw_clock_ns(CLOCK_MONOTONIC);
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int error = pthread_create(&sampling_thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    is_started = !error;
    return error;
}

void sw_sampler_stop(void)
{
    if (!is_started)
        return;
    is_stopping = true;
    sw_bell_ring(&sw_sampler_bell);
    pthread_join(sampling_thread, NULL);
    sw_sampler_reset();
}

void sw_sampler_set_period(int64_t period_ns)
{
    pthread_mutex_lock(&sw_lock);
    if (period_ns && !sampler.period_ns) {
        sampler.previous_ns = sw_clock_ns(CLOCK_MONOTONIC);
        sampler.began_ns = sampler.began_ns ? sampler.began_ns : sampler.previous_ns;
        find_new_threads(0);
        for (thread *each = first_thread(); each != end_of_threads(); each++) {
            each->clock_ns = sw_clock_ns(each->clock);
            each->idle_row = NO_ROW;
        }
    }
    sampler.period_ns = is_started ? period_ns : 0;
    pthread_mutex_unlock(&sw_lock);
    sw_bell_ring(&sw_sampler_bell);
}

void sw_sampler_leave_thread(bool is_own)
{
    sw_is_own_thread = is_own;
    clockid_t clock;
    if (!is_started || pthread_getcpuclockid(pthread_self(), &clock) != 0)
        return;
    const PyThreadState *state = PyThreadState_Get();
    pthread_mutex_lock(&sw_lock);
    int64_t now_ns = sw_clock_ns(CLOCK_MONOTONIC);
    thread *watched = is_own || sampler.period_ns ? watch(state, state->id, clock, now_ns - sampler.previous_ns) : NULL;
    if (watched && !watched->has_left && !is_own) {
        sw_row row = {now_ns, 0, sw_clock_ns(clock) - watched->clock_ns, 0, id_of(clock), 0, SW_ROW_ENDED, 0};
        if (sw_rows_add(&row, NULL))
            sampler.untaken_cpu_ns += row.cpu_ns;
    }
    if (watched)
        watched->has_left = true;
    pthread_mutex_unlock(&sw_lock);
}

void sw_sampler_set_collecting(bool is_collecting)
{
    collecting = is_collecting ? PyThreadState_Get() : NULL;
}

sw_harvest sw_sampler_take(bool settle)
{
    if (settle && sampler.period_ns)
        tick();
    sw_harvest taken = sampler.harvest;
    taken.process_ns = sw_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    taken.dropped += sw_rescue_take_lost();
    sampler.harvest.dropped = sampler.harvest.rescued_ns = 0;
    forget_rows();
    sw_tags_turn();
    return taken;
}
