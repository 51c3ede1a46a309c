// The one profiler that a thread or a page may have.

import { textOf } from './errors.js';
import type { Recorder } from './recorder.js';

export const session: { running?: Recorder; ended?: Recorder; problem: string } = { problem: '' };

/** False if one is running already, or if `create` throws: status() then says why. */
export function begin(create: () => Recorder): boolean {
    if (session.running) {
        return false;
    }
    session.ended = undefined;
    try {
        session.running = create();
        return true;
    } catch (error) {
        session.problem = error instanceof Error ? error.message : textOf(error);
        return false;
    }
}

/** Hands over the last batch. The caller stops the uploader. */
export function end(): Recorder | undefined {
    const recorder = session.running;
    if (recorder) {
        [session.running, session.ended] = [undefined, recorder];
        recorder.finish();
    }
    return recorder;
}
