/* What the collector is asked about the part of a recording that is in view. */
import type { Recording } from '../api/recordings';
import type { Labels } from '../api/replies';
import { timeAfter } from '../format/time';
import type { Place } from '../state/place';
import { oneOf, withLabels, withMatcher } from '../state/selector';
import type { Interval } from './strips';

export const selectorOf = ({ service_name }: Recording, ids: string[], keys: Labels = {}): string =>
    withMatcher(withLabels('', { service_name, ...keys }), oneOf('__recording__', ids));

/** `keys` are those of the chosen track. */
export const stretchOf = (recording: Recording, [start, end]: Interval, keys: Labels): Place => ({
    selector: selectorOf(recording, recording.sources, keys),
    from: timeAfter(recording.start, Math.floor(start)),
    until: timeAfter(recording.start, Math.ceil(end)),
});
