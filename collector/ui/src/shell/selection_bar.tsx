/* The labels and the time range that every view applies. */
import { useLayoutEffect } from 'preact/hooks';

import { silentSince } from '../api/contact';
import { refresh, requestsInFlight } from '../api/use_query';
import { IconButton } from '../parts/icon';
import { RangePicker } from '../parts/range_picker';
import { SelectorInput } from '../parts/selector_input';
import { change, usePlace } from '../state/place';
import { useStore } from '../state/store';

const LIVE_INTERVAL_MS = 5000;

/** Refreshes the page now and then, unless it is hidden or still waits for the last answers. */
export function useRefreshing(enabled: boolean, intervalMs: number): void {
    useLayoutEffect(() => {
        if (!enabled) return undefined;
        const mustWait = () => document.hidden || requestsInFlight.value > 0 || silentSince.value !== undefined;
        const timer = setInterval(() => mustWait() || refresh(), intervalMs);
        return () => clearInterval(timer);
    }, [enabled]);
}

export function SelectionBar({ withRange }: { withRange: boolean }) {
    const { selector, from, until, live } = usePlace();
    useRefreshing(Boolean(live), LIVE_INTERVAL_MS);
    const isStalled = useStore(silentSince) !== undefined && Boolean(live);
    return (
        <div class="selection-bar">
            <SelectorInput
                label="Filter"
                selector={selector}
                from={from}
                until={until}
                onChange={text => change({ selector: text })}
            />
            {withRange && (
                <>
                    <RangePicker
                        label="Time range"
                        from={from}
                        until={until}
                        onChange={(start, end) => change({ from: start, until: end })}
                    />
                    <button
                        class="live"
                        aria-pressed={Boolean(live) && !isStalled}
                        title="Refresh every five seconds"
                        onClick={() => change({ live: live ? '' : 'true' }, 'replace')}
                    >
                        {isStalled ? 'Live is waiting' : 'Live'}
                    </button>
                </>
            )}
            <IconButton icon="refresh" title="Refresh" onClick={refresh} />
        </div>
    );
}
