/* The names that those who store crashes and those who read them agree on. They are stored: never change them. */
#pragma once

#define SW_VERSION_LABEL "version"

/* Names of crashes that have neither a signal nor an exception's type. */
#define SW_MESSAGE_CRASH "Message"
#define SW_UNREADABLE_CRASH "Unreadable minidump"

/* Annotations. */
#define SW_FINGERPRINT_KEY "fingerprint" /* takes the stack's place in grouping */
#define SW_UNREADABLE_KEY "unreadable"   /* what is wrong with its minidump */
#define SW_PROFILER_KEY "profiler_id"    /* the instance under which Sentry's continuous profiler sends its samples */

/* In a fingerprint, this stands for the usual signature. */
#define SW_DEFAULT_FINGERPRINT "{{ default }}"

/* The category of a code frame that its sender says is not the application's own. */
#define SW_LIBRARY_CATEGORY "library"
#define SW_ANONYMOUS_NAME "(anonymous)"
