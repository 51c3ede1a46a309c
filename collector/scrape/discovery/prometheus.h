/* Prometheus's file and HTTP discovery: a list of {"targets": ["HOST:PORT"...], "labels": {...}}. */
#pragma once

#include "scrape/discovery/source.h"

/* By the file's name. */
bool sw_prometheus_is_yaml(sw_slice path);

/* Takes a list in place of the one of that name. On failure the old one stays. */
sw_status sw_prometheus_read_list(sw_discovery_source *source, sw_slice name, sw_slice text, sw_error *error);

/* Each reads all that the source names, once. */
sw_status sw_prometheus_read_files(sw_discovery_source *source, sw_error *error);
sw_status sw_prometheus_read_url(sw_discovery_source *source, sw_error *error);
