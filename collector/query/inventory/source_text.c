#include "query/inventory/source_text.h"

#include "model/origin.h"
#include "query/profile/profile_view.h"
#include "symbols/resolver.h"

/* Sets both ids and the number of builds. */
static bool choose_build(const sw_profile *profile, sw_slice file, sw_source_text *found, sw_build_id *build_id)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    uint32_t *classes = sw_alloc(symbols->code_frames.count, sizeof *classes);
    sw_top_entry *sums = sw_alloc(symbols->modules.count, sizeof *sums);
    for (size_t id = 0; classes && id < symbols->code_frames.count; id++) {
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        if (sw_slice_equal(sw_symbols_string(symbols, symbols->functions.items[frame->function].file), file))
            classes[id] = frame->module;
    }
    bool good = classes && sums && sw_top_add_up(profile, classes, symbols->modules.count, sums);
    sw_sum most = 0;
    for (size_t id = 1; good && id < symbols->modules.count; id++) {
        sw_slice stated = sw_symbols_string(symbols, sw_module_shown(symbols, (sw_id)id).build_id);
        sw_debug_id each = sw_debug_id_of_text(stated);
        sw_sum total = sums[id].total;
        if (!total || !each.text[0])
            continue;
        if (!found->builds++ || total > most || (total == most && strcmp(each.text, found->debug_id.text) < 0)) {
            most = total;
            found->debug_id = each;
            *build_id = sw_build_id_parse(stated);
        }
    }
    sw_free(classes);
    sw_free(sums);
    return good;
}

sw_status sw_source_text_query(sw_scan *scan, sw_slice type, sw_slice file, sw_source_text *found, sw_error *error)
{
    sw_profile_view view = {0};
    sw_build_id build_id = {0};
    sw_status status =
        sw_profile_view_query(scan, &(sw_profile_spec){.type = type, .detail = SW_DETAIL_ADDRESSES}, &view, error);
    if (status == SW_OK && !choose_build(&view.profile, file, found, &build_id))
        status = SW_FAIL_MEMORY(error);
    sw_profile_view_free(&view);
    SW_TRY(status);

    const sw_selection *selection = sw_scan_selection(scan);
    sw_resolver resolver = {.symbols = selection->symbols, .tenant = selection->tenant};
    status = sw_resolver_source(&resolver, sw_text(build_id.text), file, &found->text, &found->is_pending, error);
    sw_resolver_free(&resolver);
    return status;
}
