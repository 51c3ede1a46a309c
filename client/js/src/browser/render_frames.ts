// Times the page's render frames, from one animation callback to the next.
//
// A browser stops calling back when the page is hidden or frozen, or is an iframe out of sight. Such a gap is no slow
// render frame. Events announce most of them. The rest show in that timers went on firing, as none can while the thread
// is held up.

const PULSE_MS = 250;
const PULSES_IN_A_GAP_MIN = 3;
const INTERRUPTIONS = ['visibilitychange', 'freeze', 'resume', 'pagehide', 'pageshow'];

/** `report` also gets the gap before the render frame, if there was one. Listens until the signal aborts. */
export function watchRenderFrames(report: (timeMs: number, durationMs: number, gapMs?: number) => void,
                                  signal: AbortSignal): void {
    let startMs: number | undefined;
    let gapMs: number | undefined;
    let interrupted = true;
    let pulses = 0;

    const onAnimation = (): void => {
        if (signal.aborted) {
            return;
        }
        requestAnimationFrame(onAnimation);
        const now = performance.now();
        if (startMs !== undefined && (interrupted || pulses >= PULSES_IN_A_GAP_MIN)) {
            gapMs = (gapMs ?? 0) + now - startMs;
        } else if (startMs !== undefined) {
            report(startMs, now - startMs, gapMs);
            gapMs = undefined;
        }
        [startMs, interrupted, pulses] = [now, document.hidden, 0];
    };

    const pulse = setInterval(() => pulses++, PULSE_MS);
    signal.addEventListener('abort', () => clearInterval(pulse));
    for (const name of INTERRUPTIONS) {
        addEventListener(name, () => void (interrupted = true), { capture: true, signal });
    }
    requestAnimationFrame(onAnimation);
}
