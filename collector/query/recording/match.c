#include "query/recording/match.h"

#include "query/recording/header.h"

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

static sw_status test_search(sw_visit *visit, sw_list_search *search, bool *is_found, sw_error *error)
{
    char id[SW_IDENTITY_TEXT_SIZE];
    *is_found =
        sw_list_search_finds(search, sw_cell_labels(visit->labels)) ||
        sw_list_search_finds(search, sw_cell_text(visit->layout->format)) ||
        sw_slice_is(sw_buffer_slice(&search->wanted), sw_identity_format(sw_upload_recording_id(visit->upload), id));
    sw_slice file_name = {0};
    if (!*is_found)
        SW_TRY(sw_visit_file_name(visit, &file_name, error));
    *is_found = *is_found || sw_list_search_finds(search, sw_cell_text(file_name));
    return search->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

sw_status sw_recording_test(sw_visit *visit, sw_list_search *search, sw_recording_match *match, sw_error *error)
{
    const uint32_t records = ~(SW_BIT(SW_TABLE_SAMPLES) - 1);
    *match = SW_RECORDING_UNSELECTED;
    bool is_found = false;
    if (sw_range_holds(visit->range, visit->upload->start_ns))
        SW_TRY(test_search(visit, search, &is_found, error));
    if (!is_found)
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
