/* The collector's release. */
#pragma once

#define SW_VERSION "0.1.0"
