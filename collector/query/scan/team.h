/* Hands out a pass's work to the cursors that run it: a scan by itself, or several within sw_scan_share.
 *
 * A cursor takes the next segment that nobody has, and is its host: it visits the rollups, and then offers the blocks
 * that are left. When all segments are taken, a cursor joins the host that has most blocks left, as a guest. A guest
 * borrows what the host's rollups left to do, so a host does not leave its segment before its guests have. */
#pragma once

#include "query/scan/scan.h"

/* A segment of the plan. */
typedef struct {
    size_t partition;
    size_t segment;
} sw_plan_place;

/* A cursor's part in the work. A zeroed seat is that of a scan by itself. With a team, the team's lock guards it. */
typedef struct {
    struct sw_team *team;
    size_t passes;      /* that it has begun within the team */
    sw_plan_place next; /* without a team */

    enum {
        SW_SEAT_IDLE,
        SW_SEAT_OPENING, /* a host that has yet to offer blocks */
        SW_SEAT_HOST,
        SW_SEAT_GUEST,
    } role;
    sw_plan_place place;
    sw_scan *host; /* of a guest */
    size_t guests;
    size_t next_block;
    size_t block_count;
} sw_seat;

void sw_seat_begin_pass(sw_scan *scan);

/* False when the pass has nothing left for this cursor. Otherwise the seat has a place, until sw_seat_leave_segment. */
bool sw_seat_take_segment(sw_scan *scan, sw_range range);
void sw_seat_leave_segment(sw_scan *scan);

/* For a host, once its state of rollups will not change any more. */
void sw_seat_offer_blocks(sw_scan *scan, size_t block_count);

bool sw_seat_take_block(sw_scan *scan, size_t *block);
