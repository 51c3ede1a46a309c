#include "supervise/writer.h"

#include <sys/prctl.h>

#include "base/result.h"
#include "base/seccomp.h"
#include "crash/crash.h"
#include "instrument/events.h"
#include "instrument/gate.h"
#include "instrument/host_state.h"
#include "record/hooks.h"
#include "record/threads.h"

/* Each time that so many entries are in use, the supervisor is woken to free some. */
#define ENTRIES_PER_RING 256

/* Together, because each page that a child writes to must be copied. */
static struct {
    sw_area *area;
    const sw_options *options;
    sw_entry *entry;
    sw_slot *slot;
    _Atomic pid_t process_id; /* 0 unless it is running */
    uint64_t pid_namespace;
    atomic_bool is_refreshing;
    sw_sampler sampler;
} own;

/* Of this thread's CPU timer, or 0 while it has the one that it began with. */
static _Thread_local uint32_t timer_period_ns __attribute__((tls_model("initial-exec")));

static uint32_t usual_period_ns(void)
{
    return (uint32_t)(SW_SECOND / own.options->numbers[SW_OPTION_RATE]);
}

static void publish_cpu(void)
{
    own.entry->cpu_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

/* Each thread follows a new rate by itself, from its next sample on. */
static void follow_period(const siginfo_t *signal, uint32_t period_ns)
{
    struct itimerspec times = {sw_timespec(period_ns), sw_timespec(period_ns)};
    if (period_ns >= SW_MILLISECOND && syscall(SYS_timer_settime, signal->si_timerid, 0, &times, NULL) == 0)
        timer_period_ns = period_ns;
}

static bool prepare_sample(sw_sample_facts *facts, const siginfo_t *signal)
{
    sw_entry *entry = own.entry;
    uint32_t ordered_ns = entry->period_ns;
    if (!ordered_ns)
        return false;
    entry->uses_slot = true;
    if (sw_dropped_other)
        own.slot->dropped_other += atomic_exchange(&sw_dropped_other, 0);
    if (!signal)
        return true;
    entry->role = sw_role_of_this_process();
    prctl(PR_GET_NAME, facts->thread_name);
    if (own.pid_namespace)
        publish_cpu();
    if (facts->kind == SW_SAMPLE_CPU) {
        facts->period_ns = timer_period_ns ? timer_period_ns : usual_period_ns();
        if (facts->period_ns != ordered_ns)
            follow_period(signal, ordered_ns);
    }
    return true;
}

static sw_entry *take_entry(pid_t process_id)
{
    sw_area *area = own.area;
    for (uint32_t number = 0; number < SW_SLOT_COUNT; number++) {
        sw_entry *entry = &area->entries[number];
        uint32_t state = SW_ENTRY_FREE;
        if (entry->state != state || !atomic_compare_exchange_strong(&entry->state, &state, SW_ENTRY_TAKEN))
            continue;
        for (uint32_t limit = area->entry_limit;
             limit <= number && !atomic_compare_exchange_weak(&area->entry_limit, &limit, number + 1);)
            continue;
        entry->process_id = process_id;
        entry->pid_namespace = own.pid_namespace;
        entry->start_ns = sw_now();
        entry->period_ns = area->period_ns;
        entry->state = SW_ENTRY_RUNNING;
        if (number % ENTRIES_PER_RING == ENTRIES_PER_RING - 1)
            sw_bell_ring(&area->bell);
        return entry;
    }
    return NULL;
}

/* Nothing that the earlier program wrote applies to this one, and one of its threads may have left a record open. */
static void continue_after_exec(void)
{
    own.entry->state = SW_ENTRY_RUNNING;
    own.entry->role = (sw_role){0};
    if (!own.entry->uses_slot)
        return;
    own.slot->program_start = own.slot->sampler.ends.head;
    own.slot->sampler.told_serial = 0;
    for (size_t at = 0; at < SW_RECENT_STACK_COUNT; at++)
        own.slot->sampler.written_hashes[at] = 0;
    for (size_t at = 0; own.options->numbers[SW_OPTION_HEAP] && at < SW_LIVE_SLOT_COUNT; at++)
        own.slot->live_table.marks[at] = 0;
}

static sw_result start(pid_t process_id, sw_entry *earlier_entry)
{
    own.entry = earlier_entry ? earlier_entry : take_entry(process_id);
    own.slot = own.entry ? sw_area_map_slot(own.area, (uint32_t)(own.entry - own.area->entries)) : NULL;
    if (!own.slot) {
        own.area->missed_processes++;
        return SW_FAILURE(SW_RESULT_NO_RESOURCES, "the supervisor has no room for another process");
    }
    if (earlier_entry)
        continue_after_exec();
    if (sw_dropped_other)
        sw_dropped_other = 0;
    if (own.options->numbers[SW_OPTION_HEAP])
        own.slot->has_marks = true;
    sw_sampler_use_ring(&own.sampler, &own.slot->sampler, own.slot->ring_words, SW_SLOT_RING_WORDS);
    sw_result result = sw_sampler_start_remote(&own.sampler, (sw_remote_reader){&own.area->bell, prepare_sample});
    if (result == SW_RESULT_OK)
        result = sw_hooks_start(own.options, &own.slot->live_table);
    if (result == SW_RESULT_OK)
        result = sw_crash_start(own.options, (sw_crash_note *)own.slot->crash_note, NULL, &own.sampler.modules);
    if (result != SW_RESULT_OK)
        return result;
    const int64_t *numbers = own.options->numbers;
    sw_threads_start(own.sampler.ticket, atomic_fetch_add(&own.area->next_phase, SW_PHASE_STEP), false);
    sw_threads_set_periods(usual_period_ns(), numbers[SW_OPTION_WALL] ? SW_SECOND / numbers[SW_OPTION_WALL_RATE] : 0);
    sw_gate_start();
    sw_threads_enter();
    own.process_id = process_id;
    return SW_RESULT_OK;
}

static void scan_threads(void)
{
    size_t count;
    /* /proc may number the threads as another namespace does. */
    if (!own.pid_namespace)
        sw_threads_scan((const pid_t[SW_OWN_THREAD_COUNT]){0}, &count);
}

sw_area *sw_writer_prepare(sw_area *area, const sw_options *options)
{
    area = own.area = sw_area_unmap_slots(area);
    own.options = options;
    uint64_t pid_namespace = sw_pid_namespace_read();
    if (pid_namespace != area->pid_namespace)
        own.pid_namespace = pid_namespace ? pid_namespace : sw_random();
    return area;
}

sw_result sw_writer_start(void)
{
    sw_host_state host = sw_library_enter();
    int64_t cpu_before_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    sw_modules_prepare_for_forks();
    pid_t none = 0;
    atomic_compare_exchange_strong(&own.area->first_process, &none, getpid());
    sw_result result = start(getpid(), sw_area_find(own.area, getpid(), own.pid_namespace));
    if (result == SW_RESULT_OK) {
        scan_threads();
        own.entry->set_up_ns += sw_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    }
    sw_library_leave(host);
    return result;
}

void sw_writer_start_in_child(void)
{
    own.process_id = 0;
    if (sw_seccomp_forbids()) {
        own.area->missed_processes++;
        return;
    }
    sw_host_state host = sw_library_enter();
    sw_hooks_forget();
    sw_crash_forget();
    timer_period_ns = 0;
    own.is_refreshing = false;
    if (own.slot)
        sw_slot_unmap(own.slot);
    /* A parent in an outer namespace has no id here. */
    if (getppid() == 0) {
        uint64_t pid_namespace = sw_pid_namespace_read();
        own.pid_namespace = pid_namespace ? pid_namespace : sw_random();
    }
    start(getpid(), NULL);
    sw_library_leave(host);
}

bool sw_writer_is_running(void)
{
    return own.process_id && !sw_seccomp_forbids() && own.process_id == getpid();
}

void sw_writer_note_exit(sw_exit_event event)
{
    if (!sw_writer_is_running())
        return;
    publish_cpu();
    own.entry->role = sw_role_of_this_process();
    if (event != SW_ABOUT_TO_EXIT) {
        own.entry->state = event == SW_ABOUT_TO_EXEC ? SW_ENTRY_REPLACED : SW_ENTRY_RUNNING;
        return;
    }
    /* The supervisor cannot see when such a process is gone, and will give the slot to another. */
    if (own.pid_namespace)
        sw_sampler_forget();
    own.entry->exit_cpu_ns = own.entry->cpu_ns;
}

void sw_writer_note_child(pid_t process_id, int signal_number)
{
    if (own.area)
        sw_area_note_end(own.area, process_id, own.pid_namespace, signal_number);
}

void sw_writer_refresh(void)
{
    if (!sw_writer_is_running() || sw_inside_library || atomic_exchange(&own.is_refreshing, true))
        return;
    sw_host_state host = sw_library_enter();
    sw_module_map *replaced = sw_sampler_refresh_modules(&own.sampler);
    if (replaced)
        scan_threads();
    sw_sampler_retire_modules(replaced);
    sw_library_leave(host);
    own.is_refreshing = false;
}

void sw_writer_withdraw(void)
{
    if (!sw_writer_is_running())
        return;
    own.process_id = 0;
    sw_hooks_stop();
    sw_sampler_stop(&own.sampler);
    sw_crash_stop();
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sw_crash_is_signal(number) && sigaction(number, NULL, &action) == 0 && sw_crash_is_stand_in(&action))
            (void)signal(number, SIG_DFL);
    }
}

void sw_writer_hand_over(void)
{
    if (!sw_writer_is_running())
        return;
    publish_cpu();
    sw_writer_withdraw();
    own.entry->state = SW_ENTRY_WITHDRAWN;
    sw_bell_ring(&own.area->bell);
}
