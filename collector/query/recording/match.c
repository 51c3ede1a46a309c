#include "query/recording/match.h"

typedef struct {
    size_t passed;
    size_t refused;
} verdicts;

/* Tests the records of some tables (SW_BIT) against some of the residual matchers. */
static sw_status test_records(sw_visit *visit, uint32_t tables, uint64_t matchers, verdicts *found, sw_error *error)
{
    *found = (verdicts){0};
    uint64_t residual = visit->residual;
    visit->residual = matchers;
    sw_status status = SW_OK;
    for (sw_table_id id = 0; id < SW_TABLES && status == SW_OK; id++) {
        if (!(tables & visit->upload->tables & SW_BIT(id)))
            continue;
        sw_rows rows;
        status = sw_visit_select(visit, id, 0, &rows, error);
        if (status == SW_OK) {
            found->passed += rows.count;
            found->refused += rows.table->rows - rows.count;
        }
    }
    visit->residual = residual;
    return status;
}

sw_status sw_recording_test(sw_visit *visit, sw_recording_match *match, sw_error *error)
{
    const uint32_t records = ~(SW_BIT(SW_TABLE_SAMPLES) - 1);
    *match = SW_RECORDING_UNSELECTED;
    if (!sw_range_holds(visit->range, visit->upload->start_ns))
        return SW_OK;

    /* A record without their key passes these, so a crash's breadcrumbs would undo user_id!="2". */
    uint64_t ruling_out = visit->residual & ~visit->wanting;
    verdicts left = {0};
    if (ruling_out) {
        SW_TRY(test_records(visit, SW_BIT(SW_TABLE_CRASHES), ruling_out, &left, error));
        if (left.passed || !left.refused)
            SW_TRY(test_records(visit, records, ruling_out, &left, error));
        if (left.refused && !left.passed)
            return SW_OK;
    }
    if (visit->wanting) {
        verdicts wanted;
        SW_TRY(test_records(visit, records, visit->residual, &wanted, error));
        if (!wanted.passed)
            return SW_OK;
    }
    *match = left.refused ? SW_RECORDING_SELECTED_IN_PART : SW_RECORDING_SELECTED;
    return SW_OK;
}
