/* The targets that a pod's annotations ask for. */
#pragma once

#include "encoding/json/reader.h"
#include "scrape/discovery/source.h"

/* Adds them to `group`. Their host is always the pod's own IP address, which no annotation has a part in. */
void sw_pod_find_targets(sw_json pod, const sw_discovery_source *source, sw_target_group *group);
