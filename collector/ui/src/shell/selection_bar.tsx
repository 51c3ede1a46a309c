/* The labels and the time range that every view applies. */
import { useEffect } from 'preact/hooks';

import { refresh, requestsInFlight } from '../api/use_query';
import { IconButton } from '../parts/icon';
import { RangePicker } from '../parts/range_picker';
import { SelectorInput } from '../parts/selector_input';
import { change, usePlace } from '../state/place';

const LIVE_INTERVAL_MS = 5000;

/** Refreshes the page now and then, unless it is hidden or still waits for the last answers. */
export function useRefreshing(enabled: boolean, intervalMs: number): void {
    useEffect(() => {
        if (!enabled) return undefined;
        const timer = setInterval(() => document.hidden || requestsInFlight.value > 0 || refresh(), intervalMs);
        return () => clearInterval(timer);
    }, [enabled]);
}

export function SelectionBar({ withRange }: { withRange: boolean }) {
    const { selector, from, until, live } = usePlace();
    useRefreshing(Boolean(live), LIVE_INTERVAL_MS);
    return (
        <div class="selection-bar">
            <SelectorInput
                label="Filter"
                selector={selector}
                from={from}
                until={until}
                onChange={text => change({ selector: text, cursor: '' })}
            />
            {withRange && (
                <>
                    <RangePicker
                        label="Time range"
                        from={from}
                        until={until}
                        onChange={(start, end) => change({ from: start, until: end, cursor: '' })}
                    />
                    <button
                        class="live"
                        aria-pressed={Boolean(live)}
                        title="Refresh every five seconds"
                        onClick={() => change({ live: live ? '' : 'true' }, 'replace')}
                    >
                        Live
                    </button>
                </>
            )}
            <IconButton icon="refresh" title="Refresh" onClick={refresh} />
        </div>
    );
}
