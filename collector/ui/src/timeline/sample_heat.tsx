/* The heat map of a recording's samples. The stretch that is chosen on it is the timeline's view. */
import type { Heat } from '../api/profiles';
import { useQuery } from '../api/use_query';
import { HeatMap } from '../charts/heat_map';
import type { Extent } from '../charts/lines';
import { nanosecondsBetween, secondsOf } from '../format/time';
import { Empty, Loaded } from '../parts/states';
import { change, type Place } from '../state/place';
import type { Interval } from './strips';
import { writeInterval } from './viewport';

interface Props {
    /** The recording's. */
    start: string;
    /** With the type, and the range of `sampled`. */
    selection: Place;
    sampled: Interval;
    view: Interval | undefined;
}

export function SampleHeat({ start, selection, sampled, view }: Props) {
    const query = useQuery<Heat>('heatmap', selection);
    const offsetOf = (seconds: number) => nanosecondsBetween(start, new Date(Math.round(seconds * 1000)).toISOString());
    const timeOf = (offset: number) => secondsOf(start) + (offset - offsetOf(secondsOf(start))) / 1e9;
    const select = (stretch: Extent | undefined) => {
        const clip = (seconds: number) => Math.min(Math.max(offsetOf(seconds), sampled[0]), sampled[1]);
        change({ at: stretch && writeInterval([clip(stretch[0]), clip(stretch[1])]), offset_markers: '' });
    };
    return (
        <Loaded query={query}>
            {reply =>
                reply.columns.length ? (
                    <HeatMap reply={reply} stretch={view && [timeOf(view[0]), timeOf(view[1])]} onSelect={select} />
                ) : (
                    <Empty title="No samples with times" />
                )
            }
        </Loaded>
    );
}
