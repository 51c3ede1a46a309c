/* Gateways with the same sources share the targets that they discover. They form a Kafka group on the topic of uploads,
 * from which they read nothing: each target falls in one partition, and whoever is assigned that scrapes it. */
#pragma once

#include "cluster/cluster.h"
#include "scrape/scraper.h"

typedef struct sw_scrape_group sw_scrape_group;

/* It must be left whatever the result. */
sw_status sw_scrape_group_join(const sw_cluster *cluster, sw_scraper *scraper, sw_scrape_group **joined,
                               sw_error *error);

/* Before the scraper stops. It may be NULL. */
void sw_scrape_group_leave(sw_scrape_group *group);
