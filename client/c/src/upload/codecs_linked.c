#include "upload/codecs.h"

sw_result sw_codecs_load(void)
{
    return SW_RESULT_OK;
}
