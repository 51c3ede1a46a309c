// Render frames, long tasks, spans and exceptions of a web page, sent to a Stackwell collector.

import { randomHex } from '../core/batch.js';
import { flag, OptionReader, quantity, type CommonOptions } from '../core/options.js';
import { Recorder, VERSION } from '../core/recorder.js';
import { CallContext } from '../core/scope.js';
import { begin } from '../core/session.js';
import { Uploader } from '../core/uploader.js';
import { watchRenderFrames } from './render_frames.js';
import { fetchTransport } from './transport.js';

export * from '../core/api.js';

export interface Options extends CommonOptions {
    /** Whether to time every render frame of the page. Without it, renderFrame() times those that you choose. */
    renderFrames?: boolean;
    /** A render frame that takes longer is over budget. */
    renderBudgetMs?: number;
}

/** So that the last batch, and one before it, can both outlive the page. */
const BATCH_BYTES_MAX = 28_000;

const budget = quantity({ '': 1 }, 1, 60_000, 'a whole number from 1 to 60000');

function createRecorder(options: Options): Recorder {
    const reader = new OptionReader(options, {});
    const renderFrames = reader.read('renderFrames', flag, true);
    const budgetMs = reader.read('renderBudgetMs', budget, 50);
    const settings = reader.settings({ service: location.hostname || 'page', instance: randomHex(16), rate: 0,
                                       maxRate: 0 });
    const page = document;
    const uploader = new Uploader(fetchTransport(settings));
    const listeners = new AbortController();
    const { signal } = listeners;

    const addLongTasks = (entries: PerformanceEntryList): void => entries.forEach(
        entry => recorder.record(batch => batch.addPause(entry.startTime, entry.duration, 'long task', [])));
    const longTasks = new PerformanceObserver(list => addLongTasks(list.getEntries()));

    const recorder: Recorder = new Recorder(settings, {
        library: `browser/${VERSION}`, runtime: navigator.userAgent, thread: { name: 'main', main: true },
        batchBytesMax: BATCH_BYTES_MAX, uploader, context: new CallContext(),
        later: (work, delayMs) => {
            const timer = setTimeout(work, delayMs);
            return () => clearTimeout(timer);
        },
        drain: () => addLongTasks(longTasks.takeRecords()),
        detach: () => {
            listeners.abort();
            longTasks.disconnect();
        },
    });

    if (PerformanceObserver.supportedEntryTypes.includes('longtask')) {
        longTasks.observe({ type: 'longtask' });
    }
    if (renderFrames) {
        watchRenderFrames((timeMs, durationMs, gapMs) => recorder.record(
            batch => batch.addRenderFrame(timeMs, durationMs, budgetMs, gapMs, [], [])), signal);
    }
    if (settings.exceptions) {
        // An error in a script from another origin has only a message.
        addEventListener('error', event => recorder.reportException(event.error ?? event.message, false), { signal });
        addEventListener('unhandledrejection', ({ reason }) => recorder.reportException(reason, false), { signal });
    }
    // Being hidden is the last that many pages hear, above all on phones.
    const onLeaving = (): void => recorder.guard(() => {
        recorder.cut();
        uploader.sendAllNow();
    });
    page.addEventListener('visibilitychange', () => page.hidden && onLeaving(), { signal });
    addEventListener('pagehide', onLeaving, { signal });
    return recorder;
}

/**
 * Starts recording, until stop() or the page goes.
 *
 * Returns false if an option is invalid, and status().problem then names it; or if the page already has a profiler.
 */
export function start(options: Options = {}): boolean {
    return begin(() => createRecorder(options));
}
