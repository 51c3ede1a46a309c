/* Invented fleets with known truths, put straight into a comparison's table: do the intervals hold as often as they
 * say, and are they narrow enough to be of use? */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/statistics.h"
#include "query/diff/noise.h"
#include "query/diff/stretches.h"

#include <cmocka.h>

#define FUNCTIONS 40
#define ROWS (SW_ROW_FUNCTIONS + FUNCTIONS)
#define UPLOADS_MAX 120
#define TRIALS 100
#define CONFIDENCE 0.95
/* The function that may grow, which holds about 3% of the total. */
#define CULPRIT 7

/* Spreads are standard deviations, relative to a function's rate. */
typedef struct {
    const char *name;
    size_t instances[SW_SIDES];
    size_t uploads[SW_SIDES]; /* of each instance */
    double samples;           /* in an upload */
    bool concurrent;
    bool same_instances;
    double instance_spread;
    size_t uneven_functions; /* if not 0, only this many differ by instance */
    double drift_spread;     /* over time, in the whole fleet at once */
    double autocorrelation;  /* of that drift, from one upload to the next */
    double burst_chance;     /* that a function costs 30 times as much in an upload */
    double growth;           /* of the culprit, that nine trials in ten must find */
} fleet;

static const fleet fleets[] = {
    {"sampling alone", {1, 1}, {30, 30}, 1000, .growth = 0.35},
    {"few uploads of few samples", {1, 1}, {4, 4}, 100, .growth = 80},
    {"a short side and a long one", {1, 1}, {120, 6}, 300, .growth = 4},
    {"slow drift in two ranges", {1, 1}, {60, 60}, 2000, .drift_spread = 0.15, .autocorrelation = 0.85, .growth = 1.5},
    {"quick drift in few uploads", {1, 1}, {12, 12}, 2000, .drift_spread = 0.2, .autocorrelation = 0.5, .growth = 2},
    {"drift that both sides share",
     {1, 1},
     {30, 30},
     2000,
     .concurrent = true,
     .drift_spread = 0.3,
     .autocorrelation = 0.5,
     .growth = 0.35},
    {"instances that differ", {5, 5}, {8, 8}, 2000, .concurrent = true, .instance_spread = 0.15, .growth = 1.2},
    {"two instances a side", {2, 2}, {12, 12}, 2000, .concurrent = true, .instance_spread = 0.1, .growth = 1.5},
    {"one function that differs",
     {4, 4},
     {8, 8},
     2000,
     .concurrent = true,
     .instance_spread = 0.3,
     .uneven_functions = 1,
     .growth = 0.4},
    {"a canary", {10, 1}, {8, 8}, 2000, .concurrent = true, .instance_spread = 0.1, .growth = 1.5},
    {"the same instances later", {5, 5}, {16, 16}, 2000, .same_instances = true, .instance_spread = 0.3, .growth = 0.3},
    {"instances and drift",
     {6, 6},
     {12, 12},
     2000,
     .instance_spread = 0.1,
     .drift_spread = 0.1,
     .autocorrelation = 0.4,
     .growth = 1.5},
    {"many short-lived instances", {24, 24}, {1, 1}, 1000, .instance_spread = 0.2, .growth = 1},
    {"a heap that wanders", {1, 1}, {12, 12}, 20000, .drift_spread = 0.4, .autocorrelation = 0.7},
    {"bursts that a short side misses", {1, 1}, {120, 10}, 2000, .burst_chance = 0.04},
};

static unsigned short seed[3];

static double normal(void)
{
    return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

/* Its mean is 1. */
static double factor(double spread, double deviation)
{
    return exp(spread * deviation - spread * spread / 2);
}

static double poisson(double mean)
{
    if (mean > 30)
        return round(fmax(mean + sqrt(mean) * normal(), 0));
    double count = 0;
    double left = erand48(seed) * exp(mean);
    while (left > 1) {
        left *= erand48(seed);
        count++;
    }
    return count;
}

static double rate_of(const fleet *shape, size_t function)
{
    return shape->samples / 4.28 / (double)(function + 1);
}

static sw_moment moment_of(const fleet *shape, size_t side, size_t upload, size_t instance)
{
    size_t time = upload + (side == SW_CANDIDATE && !shape->concurrent ? shape->uploads[SW_BASE] : 0);
    return (sw_moment){.time_ns = (int64_t)time, .number = (int64_t)(instance * SW_SIDES + side)};
}

static void lay_out(const fleet *shape, sw_stretches *stretches, sw_diff_table *table)
{
    for (size_t side = 0; side < SW_SIDES; side++) {
        stretches->instances[side] = shape->instances[side];
        for (size_t i = 0; i < shape->uploads[side] * shape->instances[side]; i++) {
            sw_moment moment = moment_of(shape, side, i / shape->instances[side], i % shape->instances[side]);
            assert_true(SW_VEC_PUSH(&stretches->moments, (sw_sided_moment){moment, side, 1}));
        }
    }
    sw_stretches_cut(stretches);
    *table = (sw_diff_table){.cell_counts = {stretches->start_count + 1, shape->instances[0] + shape->instances[1]},
                             .row_count = ROWS};
    assert_true(sw_diff_table_allocate(table));
}

static void add(const sw_diff_table *table, size_t row, size_t side, const size_t cells[SW_CUTS], double value)
{
    for (sw_cut cut = 0; cut < SW_CUTS; cut++)
        sw_diff_cells(table, row, cut, side)[cells[cut]] += value;
}

static void invent_function(const fleet *shape, const sw_stretches *stretches, size_t function, double growth,
                            const sw_diff_table *table)
{
    double drift[2 * UPLOADS_MAX] = {normal()};
    for (size_t i = 1; i < shape->uploads[SW_BASE] + shape->uploads[SW_CANDIDATE]; i++)
        drift[i] = shape->autocorrelation * drift[i - 1] +
                   sqrt(1 - shape->autocorrelation * shape->autocorrelation) * normal();
    double instance_effects[SW_DIFF_INSTANCE_CELLS_MAX] = {0};
    bool uneven = !shape->uneven_functions || function < shape->uneven_functions;
    for (size_t i = 0; i < table->cell_counts[SW_BY_INSTANCE]; i++)
        instance_effects[i] = factor(uneven ? shape->instance_spread : 0, normal());

    for (size_t side = 0; side < SW_SIDES; side++) {
        size_t first = side == SW_BASE || shape->same_instances ? 0 : shape->instances[SW_BASE];
        double rate = rate_of(shape, function);
        double added = side == SW_CANDIDATE ? growth : 0;
        for (size_t i = 0; i < shape->uploads[side] * shape->instances[side]; i++) {
            size_t instance = i % shape->instances[side];
            sw_moment moment = moment_of(shape, side, i / shape->instances[side], instance);
            const size_t cells[SW_CUTS] = {sw_stretches_find(stretches, moment), first + instance};
            double burst = erand48(seed) < shape->burst_chance ? 30 : 1;
            double usual =
                instance_effects[first + instance] * factor(shape->drift_spread, drift[moment.time_ns]) * burst;
            double value = poisson(rate * (usual + added));
            add(table, SW_ROW_FUNCTIONS + function, side, cells, value);
            add(table, SW_ROW_TOTAL, side, cells, value);
            add(table, SW_ROW_SECONDS, side, cells, function == 0);
        }
    }
}

static void run_trial(const fleet *shape, size_t measure_row, double growth, sw_estimate estimates[ROWS])
{
    sw_stretches stretches = {0};
    sw_diff_table table;
    sw_noise noise;
    lay_out(shape, &stretches, &table);
    /* A level's margins are an amount's, except that they are narrower where it seems to climb. */
    table.is_level = true;
    for (size_t function = 0; function < FUNCTIONS; function++)
        invent_function(shape, &stretches, function, function == CULPRIT ? growth : 0, &table);
    assert_true(sw_diff_estimate(&table, measure_row, CONFIDENCE, estimates, &noise));
    sw_free(table.cells);
}

static bool misses_zero(const sw_estimate *estimate)
{
    return fabs(sw_estimate_change(estimate)) > estimate->margin;
}

static void all_intervals_hold_at_once_where_nothing_changed(void **state)
{
    (void)state;
    bool good = true;
    for (const fleet *shape = fleets; shape < fleets + SW_COUNT(fleets); shape++) {
        seed[0] = 1;
        int missed = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            sw_estimate estimates[ROWS];
            run_trial(shape, trial % 2 ? SW_ROW_TOTAL : SW_ROW_SECONDS, 0, estimates);
            bool any = misses_zero(&estimates[SW_ROW_TOTAL]);
            for (size_t row = SW_ROW_FUNCTIONS; row < ROWS; row++)
                any |= misses_zero(&estimates[row]);
            missed += any;
        }
        print_message("%-32s some interval missed in %d of %d trials\n", shape->name, missed, TRIALS);
        /* The stated rate, and twice the error of counting so few trials. */
        good &= missed <= TRIALS * (1 - CONFIDENCE) + 2 * sqrt(TRIALS * CONFIDENCE * (1 - CONFIDENCE));
    }
    assert_true(good);
}

static void a_real_change_is_found_and_lies_in_its_interval(void **state)
{
    (void)state;
    const int trials = TRIALS / 2;
    bool good = true;
    for (const fleet *shape = fleets; shape < fleets + SW_COUNT(fleets); shape++) {
        seed[0] = 2;
        int found = 0;
        int covered = 0;
        for (int trial = 0; shape->growth > 0 && trial < trials; trial++) {
            sw_estimate estimates[ROWS];
            run_trial(shape, SW_ROW_SECONDS, shape->growth, estimates);
            const sw_estimate *culprit = &estimates[SW_ROW_FUNCTIONS + CULPRIT];
            found += sw_estimate_change(culprit) > culprit->margin;
            covered += fabs(sw_estimate_change(culprit) - rate_of(shape, CULPRIT) * shape->growth) <= culprit->margin;
        }
        if (shape->growth == 0)
            continue;
        print_message("%-32s found %d and covered %d of %d\n", shape->name, found, covered, trials);
        good &= found >= trials * 0.9 && covered >= trials * CONFIDENCE;
    }
    assert_true(good);
}

static void assert_near(double value, double expected)
{
    if (fabs(value - expected) > 1e-4 * fabs(expected))
        fail_msg("%.9g is not %.9g", value, expected);
}

static void distributions_agree_with_their_closed_forms_and_tables(void **state)
{
    (void)state;
    for (int power = 1; power <= 12; power++) {
        double tails = pow(10, -power);
        assert_near(sw_student_critical(tails, 1), 1 / tan(M_PI * tails / 2));
        assert_near(sw_student_critical(tails, 2), (1 - tails) * sqrt(2 / (tails * (2 - tails))));
    }
    assert_near(sw_student_critical(0.05, 10), 2.2281);
    assert_near(sw_student_critical(0.001, 30), 3.6460);
    assert_near(sw_student_critical(0.5, 120), 0.67654);
    assert_near(sw_digamma(1), -0.5772157);
    assert_near(sw_trigamma(0.5), M_PI * M_PI / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distributions_agree_with_their_closed_forms_and_tables),
        cmocka_unit_test(all_intervals_hold_at_once_where_nothing_changed),
        cmocka_unit_test(a_real_change_is_found_and_lies_in_its_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
