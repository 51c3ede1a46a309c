#include "query/profile/profile_view.h"

sw_status sw_profile_view_query(sw_scan *scan, const sw_profile_spec *spec, sw_profile_view *view, sw_error *error)
{
    sw_profile *profile = &view->profile;
    if (!sw_profile_init(profile, spec->detail))
        return SW_FAIL_MEMORY(error);
    profile->script_leaves = spec->script_leaves;
    SW_TRY(sw_profile_query(scan, spec->type, spec->filter, profile, &view->type, error));
    if (spec->kind == SW_PROFILE_VIEW_TOP)
        return sw_top_build(profile, spec->top_order, &view->top, error);
    if (spec->kind == SW_PROFILE_VIEW_FLAME)
        return sw_flame_build(profile, &spec->flame, &view->flame, error);
    return spec->kind == SW_PROFILE_VIEW_LINES ? sw_lines_build(profile, &spec->lines, &view->lines, error) : SW_OK;
}

void sw_profile_view_free(sw_profile_view *view)
{
    sw_profile_free(&view->profile);
    SW_VEC_FREE(&view->top);
    SW_VEC_FREE(&view->flame.nodes);
    SW_VEC_FREE(&view->lines.entries);
}
