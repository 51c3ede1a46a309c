// Continuous profiling for Node, sent to a Stackwell collector.
//
// The library never prints, keeps a program alive, or waits without a deadline. It counts what it has to drop.

import { begin } from '../core/session.js';
import type { Options } from './options.js';
import { createRecorder } from './profiler.js';

export * from '../core/api.js';
export { fastifyPlugin, handler, middleware, type MiddlewareOptions } from './middleware/index.js';
export type { Options };

/**
 * Starts recording this thread, without waiting for the collector, until stop() or the program's end.
 *
 * An option that is not given comes from the environment: spoolDir from STACKWELL_SPOOL_DIR, and so on. Returns false
 * if an option is invalid, and status().problem then names it; or if this thread already has a profiler.
 */
export function start(options: Options = {}): boolean {
    return begin(() => createRecorder(options));
}
