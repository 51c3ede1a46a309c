/* A supervisor is an uploader with no batches of its own. */
#include "stackwell.h"

#include "base/system.h"
#include "upload/uploader.h"

sw_result sw_supervisor_start(const sw_options *options, sw_supervisor **supervisor)
{
    if (!supervisor)
        return SW_FAILURE(SW_RESULT_INVALID, "sw_supervisor_start was given no place for the handle");
    sw_uploader *uploader = NULL;
    sw_result result = sw_uploader_open_supervising(options, &uploader);
    *supervisor = (sw_supervisor *)uploader;
    return result;
}

void sw_supervisor_report_signal(sw_supervisor *supervisor, int32_t process_id, int signal_number)
{
    if (supervisor)
        sw_spool_note_signal(sw_uploader_spool((sw_uploader *)supervisor), process_id, signal_number);
}

sw_result sw_supervisor_stop(sw_supervisor *supervisor, uint32_t timeout_ms)
{
    if (!supervisor)
        return SW_RESULT_OK;
    sw_uploader *uploader = (sw_uploader *)supervisor;
    sw_result result = sw_uploader_stop(uploader, 0, sw_now() + timeout_ms * SW_MILLISECOND);
    sw_uploader_destroy(uploader);
    return result;
}
