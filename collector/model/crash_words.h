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

/* Attributes of the recording of a Sentry event. Those that release 0.1.0 stored have none of them. */
#define SW_EVENT_PLATFORM_KEY "event_platform" /* every event has one */
#define SW_MESSAGE_TEMPLATE_KEY "message_template"
#define SW_ERROR_CODE_KEY "error_code" /* of an NSError */

/* Attributes of the lane of a cause. The first is also the recording's, for the exception that was thrown. */
#define SW_EXCEPTION_MODULE_KEY "exception_module" /* the package of its type */
#define SW_EXCEPTION_PARENT_KEY "exception_parent" /* which it led to: 0 for the thrown one, or N for the Nth cause */
#define SW_EXCEPTION_LINK_KEY "exception_link"     /* how, if not as its cause: */
#define SW_LINK_MEMBER "member"
#define SW_LINK_SUPPRESSED "suppressed"

/* In a fingerprint, this stands for the usual signature. */
#define SW_DEFAULT_FINGERPRINT "{{ default }}"

/* The category of a code frame that its sender says is not the application's own. */
#define SW_LIBRARY_CATEGORY "library"
/* And of one in an event that it says is. */
#define SW_APPLICATION_CATEGORY "application"
#define SW_ANONYMOUS_NAME "(anonymous)"
