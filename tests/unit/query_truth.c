#include "query_truth.h"

static int value_of(const upload *owner, const sample *each, int key)
{
    if (key < LABEL_COUNT && owner->labels[key])
        return owner->labels[key];
    return each ? each->keys[key] : 0;
}

/* With `each` NULL, a sample that has no keys. */
static bool matches(const question *asked, const upload *owner, const sample *each, bool labels_only)
{
    bool all = !owner->deleted && owner->level == asked->level;
    for (size_t i = 0; i < asked->matcher_count; i++) {
        int value = value_of(owner, each, asked->matchers[i].key);
        all &= (labels_only && !value) || (asked->matchers[i].accepted >> value & 1);
    }
    return all;
}

int overlap(int from, int until, int other_from, int other_until)
{
    return SW_MAX(SW_MIN(until, other_until) - SW_MAX(from, other_from), 0);
}

static bool is_snapshot_of(const upload *other, const upload *own)
{
    return other->level && !other->deleted && memcmp(other->labels, own->labels, sizeof own->labels) == 0;
}

/* The time from a start to the series' nearest snapshot in a direction (1 or -1), or 0 if it has none there. */
static int interval_from(const upload *own, int start, int direction)
{
    int nearest = 0;
    for (const upload *other = uploads; other < uploads + UPLOAD_COUNT; other++) {
        int distance = (other->start - start) * direction;
        if (distance > 0 && (!nearest || distance < nearest) && is_snapshot_of(other, own))
            nearest = distance;
    }
    return nearest;
}

static bool are_alike(int a, int b)
{
    return a < 2 * b && b < 2 * a;
}

static int hold_of(const upload *own)
{
    int next = interval_from(own, own->start, 1);
    int previous = interval_from(own, own->start, -1);
    if (!next && !previous)
        return 15;
    int wanted = next ? next : previous;
    if (wanted <= 300 || are_alike(next, previous) || are_alike(next, interval_from(own, own->start + next, 1)))
        return wanted;
    bool was_steady = previous > 300 && are_alike(previous, interval_from(own, own->start - previous, -1));
    return was_steady ? SW_MIN(wanted, previous) : 300;
}

/* Whether a snapshot starts at most so long before the range, or holds in it. */
static bool is_near(const question *asked, const upload *own, int lead)
{
    return own->start >= asked->from - lead || own->start + hold_of(own) > asked->from;
}

/* A series that lacks a label which the selector wants, and which others have, needs a matching sample. */
static bool lacks_wanted_label(const question *asked, const upload *own)
{
    bool lacks = false;
    for (size_t i = 0; i < asked->matcher_count; i++)
        lacks |= asked->matchers[i].key == ZONE && !(asked->matchers[i].accepted & 1) && !own->labels[ZONE];
    bool others_have = false;
    for (const upload *other = uploads; lacks && other < uploads + UPLOAD_COUNT; other++) {
        others_have |= matches(asked, other, NULL, true) && other->labels[ZONE] && other->start < asked->until + 300 &&
                       is_near(asked, other, 600);
        bool near = is_snapshot_of(other, own) && other->start < asked->until && is_near(asked, other, 300);
        for (size_t i = 0; near && i < other->sample_count; i++)
            lacks &= !matches(asked, other, &other->samples[i], false);
    }
    return lacks && others_have;
}

int step_start(const question *asked, int step)
{
    return ((EPOCH + asked->from) / asked->step + step) * asked->step - EPOCH;
}

int step_at(const question *asked, int time)
{
    return (time - step_start(asked, 0)) / asked->step;
}

static bool add_amount(const question *asked, const upload *owner, const sample *each, truth *sums)
{
    int group = value_of(owner, each, asked->group_by);
    int time = owner->start + (each->offset == UNTIMED ? 0 : each->offset);
    int length = each->offset == UNTIMED && owner->duration ? owner->duration : 1;
    for (int second = SW_MAX(time, asked->from); second < SW_MIN(time + length, asked->until); second++)
        sums->spread[group][step_at(asked, second)] += (double)each->value / length;
    if (time < asked->from || time >= asked->until)
        return false;
    sums->by_stack[each->stack] += each->value;
    sums->points[group][step_at(asked, time)] += each->value;
    return true;
}

static void add_upload(const question *asked, const upload *owner, truth *sums)
{
    int hold = owner->level ? hold_of(owner) : 1;
    int held = overlap(owner->start, owner->start + hold, asked->from, asked->until);
    if (owner->level && (!held || lacks_wanted_label(asked, owner)))
        return;
    for (int i = 0; owner->level && i < held; i++)
        sums->covered[SW_MAX(owner->start - asked->from, 0) + i] = true;

    bool counts = held && matches(asked, owner, NULL, false);
    for (const sample *each = owner->samples; each < owner->samples + owner->sample_count; each++) {
        if (!matches(asked, owner, each, false))
            continue;
        counts |= owner->level || add_amount(asked, owner, each, sums);
        for (int i = 0; owner->level && i < held; i++) {
            sums->by_stack[each->stack] += each->value;
            sums->points[0][step_at(asked, SW_MAX(owner->start, asked->from) + i)] += each->value;
        }
    }
    sums->uploads += counts;
    sums->dropped += counts ? owner->dropped : 0;
}

void find_truth(const question *asked, truth *sums)
{
    memset(sums, 0, sizeof *sums);
    for (const upload *owner = uploads; owner < uploads + UPLOAD_COUNT; owner++) {
        if (matches(asked, owner, NULL, true))
            add_upload(asked, owner, sums);
    }
    for (size_t i = 0; i < SW_COUNT(sums->covered); i++)
        sums->divisor += sums->covered[i];
    sums->divisor = SW_MAX(sums->divisor, 1);
}
