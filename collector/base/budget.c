#include "base/budget.h"

#include "base/slice.h"

static atomic_size_t bytes_in_use;
static _Atomic int64_t maintenance_bytes; /* of those in use */
static _Atomic int64_t lone_bytes;        /* the same */
static _Atomic int64_t pinned_bytes;      /* the same */
static atomic_size_t unmet_bytes;         /* the most that a refused request wanted in all */
static atomic_size_t standing_bytes;      /* of those in use */
static atomic_int squeezers;

/* It only names the job's budget. All the terms are in the budget. */
static _Thread_local sw_budget *entered;

size_t sw_memory_in_use(void)
{
    return atomic_load_explicit(&bytes_in_use, memory_order_relaxed);
}

static bool fits_within(size_t room, size_t bytes)
{
    return bytes <= room && sw_memory_in_use() <= room - bytes;
}

/* Where the jobs of a class that has a share of the reserve count what they hold; or NULL. */
static _Atomic int64_t *reserve_count(const sw_budget *budget)
{
    if (budget->class == SW_BUDGET_MAINTENANCE)
        return &maintenance_bytes;
    return budget->class == SW_BUDGET_LONE ? &lone_bytes : NULL;
}

static size_t within_share(int64_t bytes, sw_memory_share share)
{
    return SW_MIN((size_t)SW_MAX(bytes, 0), sw_share_bytes(share));
}

static size_t room_beside(int64_t lone_job_bytes)
{
    if (squeezers)
        return sw_share_bytes(SW_SHARE_REQUESTS_SQUEEZED);
    size_t room = sw_share_bytes(SW_SHARE_REQUESTS) + within_share(maintenance_bytes, SW_SHARE_MAINTENANCE) +
                  within_share(lone_job_bytes, SW_SHARE_LONE_JOB);
    return sw_memory_limit() ? SW_MIN(room, sw_memory_limit() - sw_share_bytes(SW_SHARE_SMALL_JOBS)) : room;
}

static size_t room_for_requests(void)
{
    return room_beside(lone_bytes + pinned_bytes);
}

static size_t room_for(const sw_budget *budget)
{
    if (budget->class == SW_BUDGET_LONE)
        return room_beside(INT64_MAX) - sw_share_bytes(SW_SHARE_SMALL_JOBS);
    return budget->class == SW_BUDGET_REQUEST ? room_for_requests() : sw_memory_limit();
}

static bool leaves_headroom(size_t bytes)
{
    return fits_within(room_for_requests() - sw_share_bytes(SW_SHARE_HEADROOM), bytes);
}

static bool is_large(int64_t job_bytes)
{
    return job_bytes > (int64_t)sw_share_bytes(SW_SHARE_LARGE_JOB);
}

static bool is_cheap(const sw_budget *budget, size_t bytes)
{
    size_t most = sw_share_bytes(SW_SHARE_CHEAP_JOB);
    return bytes <= most && budget->held_bytes <= (int64_t)(most - bytes);
}

static bool takes_turn(sw_budget *budget, size_t bytes)
{
    if (!budget->turn || budget->has_turn || !is_large(budget->held_bytes + (int64_t)bytes))
        return true;
    if (!atomic_exchange(budget->turn, true))
        budget->has_turn = true;
    return budget->has_turn;
}

static void end_turn(sw_budget *budget)
{
    if (atomic_exchange(&budget->has_turn, false))
        *budget->turn = false;
}

static void note_refusal(sw_budget *budget, size_t bytes)
{
    size_t wanted = (size_t)SW_MAX(budget->held_bytes, 0) + bytes;
    bool is_request = budget->class == SW_BUDGET_REQUEST || budget->class == SW_BUDGET_LONE;
    size_t most = sw_share_bytes(SW_SHARE_REQUESTS);
    if (is_request)
        most = SW_MIN(sw_share_bytes(SW_SHARE_ONE_REQUEST), most - standing_bytes - sw_share_bytes(SW_SHARE_LARGE_JOB));
    budget->can_never_fit = wanted > most;
    size_t known = unmet_bytes;
    while (is_request && !budget->can_never_fit && known < wanted &&
           !atomic_compare_exchange_weak(&unmet_bytes, &known, wanted)) {
    }
}

bool sw_budget_grants(sw_budget *budget, size_t bytes)
{
    budget = budget ? budget : &(sw_budget){SW_BUDGET_REQUEST};
    if (budget->class == SW_BUDGET_ESSENTIAL || !sw_memory_limit() || leaves_headroom(bytes))
        return true;
    if (budget->is_light && is_cheap(budget, bytes) &&
        fits_within(sw_memory_limit() - sw_share_bytes(SW_SHARE_SMALL_JOBS) / 2, bytes))
        return true;
    if (fits_within(room_for(budget), bytes))
        return budget->class != SW_BUDGET_REQUEST || takes_turn(budget, bytes);
    note_refusal(budget, bytes);
    return false;
}

void sw_budget_charge(sw_budget *budget, int64_t bytes)
{
    sw_memory_count_foreign(bytes);
    if (!budget)
        return;
    _Atomic int64_t *count = reserve_count(budget);
    if (count) {
        bytes = SW_MAX(bytes, -budget->held_bytes); /* it also frees what others took */
        *count += bytes;
    }
    int64_t held = atomic_fetch_add(&budget->held_bytes, bytes) + bytes;
    if (budget->has_turn && !is_large(held))
        end_turn(budget);
}

sw_budget *sw_budget_enter(sw_budget *budget)
{
    sw_budget *before = entered;
    entered = budget;
    return before;
}

sw_budget *sw_budget_entered(void)
{
    return entered;
}

void sw_budget_close(sw_budget *budget)
{
    end_turn(budget);
    _Atomic int64_t *count = reserve_count(budget);
    if (count)
        *count -= budget->held_bytes;
}

void sw_budget_end_block(sw_budget **outer)
{
    sw_budget_close(sw_budget_enter(*outer));
}

void sw_memory_count_foreign(ptrdiff_t bytes)
{
    atomic_fetch_add_explicit(&bytes_in_use, (size_t)bytes, memory_order_relaxed);
}

void sw_memory_count_pinned(ptrdiff_t bytes)
{
    pinned_bytes += bytes;
}

void sw_memory_set_standing(size_t bytes)
{
    sw_memory_count_foreign((ptrdiff_t)bytes - (ptrdiff_t)atomic_exchange(&standing_bytes, bytes));
}

size_t sw_memory_standing(void)
{
    return standing_bytes;
}

void sw_memory_squeeze_requests(bool squeezed)
{
    squeezers += squeezed ? 1 : -1;
}

bool sw_memory_is_short(void)
{
    return !leaves_headroom(0);
}

size_t sw_memory_room_for_heads(size_t head_bytes)
{
    if (!sw_memory_is_short())
        return sw_share_bytes(SW_SHARE_HEADS);
    size_t room = room_for_requests();
    /* Most of it: the line of uploads is short now, and each early seal makes a new head learn its symbols again. */
    size_t most_of_all = (room - SW_MIN(sw_memory_in_use(), room) + head_bytes) / 4 * 3;
    return SW_MIN(SW_MAX(most_of_all, sw_share_bytes(SW_SHARE_HEADS_WORTH_SEALING)),
                  sw_share_bytes(SW_SHARE_HEADS_WHEN_SHORT));
}

bool sw_memory_take_unmet_need(void)
{
    size_t bytes = atomic_exchange(&unmet_bytes, 0);
    return is_large((int64_t)bytes) && !fits_within(room_for_requests(), bytes);
}
