#include "instrument/gate.h"

#include "base/system.h"
#include "instrument/events.h"

int sw_recording_flag;

_Atomic int64_t sw_gate_opened_ns;
_Atomic int64_t sw_gate_closed_ns;

static atomic_uint reasons = SW_GATE_STOPPED;

/* Guards changes to all of the above, and these. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t unreported_since_ns;
static int64_t cpu_when_closed_ns;
static int64_t blind_cpu_ns;

static bool is_blind(void)
{
    return reasons && !(reasons & SW_GATE_STOPPED);
}

static void report_blind_spot(int64_t now_ns)
{
    sw_plain_event event = {.head = {.time_ns = unreported_since_ns, .kind = SW_EVENT_BLIND_SPOT},
                            .duration_ns = now_ns - unreported_since_ns};
    sw_event_write(&event.head, SW_WORDS_OF(event), (sw_label_list){0});
    unreported_since_ns = now_ns;
}

static void change(unsigned new_reasons)
{
    int64_t now_ns = sw_now();
    bool was_blind = is_blind();
    if (!reasons != !new_reasons)
        *(new_reasons ? &sw_gate_closed_ns : &sw_gate_opened_ns) = now_ns;
    reasons = new_reasons;
    __atomic_store_n(&sw_recording_flag, !new_reasons, __ATOMIC_SEQ_CST);
    if (is_blind() && !was_blind) {
        unreported_since_ns = now_ns;
        cpu_when_closed_ns = sw_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    } else if (was_blind && !is_blind()) {
        report_blind_spot(now_ns);
        blind_cpu_ns += sw_clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_when_closed_ns;
    }
}

void sw_gate_start(void)
{
    pthread_mutex_lock(&lock);
    change(0);
    blind_cpu_ns = 0;
    pthread_mutex_unlock(&lock);
}

void sw_gate_set(sw_gate_reason reason, bool holds)
{
    if (sw_gate_holds(reason) == holds)
        return;
    pthread_mutex_lock(&lock);
    change(holds ? reasons | reason : reasons & ~(unsigned)reason);
    pthread_mutex_unlock(&lock);
}

bool sw_gate_holds(sw_gate_reason reason)
{
    return reasons & reason;
}

void sw_gate_report_blind_spot(void)
{
    pthread_mutex_lock(&lock);
    if (is_blind())
        report_blind_spot(sw_now());
    pthread_mutex_unlock(&lock);
}

int64_t sw_gate_blind_cpu_ns(void)
{
    pthread_mutex_lock(&lock);
    int64_t cpu_ns = blind_cpu_ns + (is_blind() ? sw_clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_when_closed_ns : 0);
    pthread_mutex_unlock(&lock);
    return cpu_ns;
}

void sw_gate_forget(void)
{
    pthread_mutex_init(&lock, NULL);
    reasons = SW_GATE_STOPPED;
    __atomic_store_n(&sw_recording_flag, 0, __ATOMIC_SEQ_CST);
}
