/* Measures how often watching cries wolf, and what it finds. It fails if either misses its target.
 *
 *     stackwell-replay SEED DAYS TRIALS SIZE_TRIALS FOLDER...
 *
 * Each folder holds one program's profiles. */
#include <stdio.h>
#include <stdlib.h>

#include "fleet.h"

#define PROGRAMS_MAX 8
#define DAYS_EACH 2

typedef struct {
    corpus programs[PROGRAMS_MAX];
    size_t count;
    uint64_t seed; /* the next */
    size_t false_findings;
} replay;

static bool run(replay *all, scenario plan)
{
    plan.seed = all->seed++;
    plan.program = &all->programs[plan.seed % all->count];
    outcome result = run_fleet(&plan);
    all->false_findings += result.false_findings;
    return result.is_found;
}

static size_t count_found(replay *all, size_t instances, double points, size_t trials, size_t misses_max)
{
    size_t found = 0;
    for (size_t i = 0; i < trials && i - found <= misses_max; i++)
        found += run(
            all,
            (scenario){.instances = instances, .change = i % 2 ? CHANGE_BY_STEP : CHANGE_BY_RELEASE, .points = points});
    return found;
}

static void find_smallest(replay *all, size_t trials)
{
    static const size_t sizes[] = {1, 3, 10, 20, 50};
    static const double points[] = {8, 5, 3, 2, 1.5, 1, 0.7};
    size_t level = 0;
    for (size_t size = 0; size < SW_COUNT(sizes); size++) {
        while (level < SW_COUNT(points) &&
               count_found(all, sizes[size], points[level], trials, trials / 10) >= trials - trials / 10)
            level++;
        printf("With %zu instances, the smallest change found in 9 of 10 trials: %s%g points\n", sizes[size],
               level ? "" : "over ", points[level ? level - 1 : 0]);
    }
}

int main(int argc, char **argv)
{
    require(argc > 5, "usage: stackwell-replay SEED DAYS TRIALS SIZE_TRIALS FOLDER...");
    setvbuf(stdout, NULL, _IOLBF, 0);
    static replay all;
    all.seed = strtoull(argv[1], NULL, 10);
    double days = strtod(argv[2], NULL);
    size_t trials = strtoul(argv[3], NULL, 10);
    size_t size_trials = strtoul(argv[4], NULL, 10);
    for (int i = 5; i < argc && all.count < PROGRAMS_MAX; i++)
        all.count += corpus_read(&all.programs[all.count], argv[i]);
    require(all.count > 0, "the folders have no profiles");

    size_t found = count_found(&all, 20, 1, trials, trials);
    printf("One point, with 20 instances: found in %zu of %zu trials, with %zu false findings\n", found, trials,
           all.false_findings);
    all.false_findings = 0;
    static const size_t sizes[] = {3, 1, 2, 5, 1, 8, 2, 20};
    for (size_t day = 0; (double)day < days; day += DAYS_EACH)
        run(&all, (scenario){.instances = sizes[day / DAYS_EACH % SW_COUNT(sizes)],
                             .minutes = (int)(1440 * SW_MIN(DAYS_EACH, days - (double)day))});
    printf("Harmless: %zu false findings in %g service-days\n", all.false_findings, days);
    bool is_met = found * 10 >= trials * 9 && (double)all.false_findings * 100 <= days;
    if (size_trials)
        find_smallest(&all, size_trials);
    for (size_t i = 0; i < all.count; i++)
        corpus_free(&all.programs[i]);
    return !is_met;
}
