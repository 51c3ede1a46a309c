/* An address leaves things open, such as "the last hour" and "the last two releases". A link that lasts fixes them. */
import { useLayoutEffect } from 'preact/hooks';

import { fixTime } from '../format/time';
import { here, type Place } from './place';

const DAY_MS = 86_400_000;

const choices = new Set<Place>();

/** The range of the latest answer, by the collector's clock, and the address for which it came. */
let answered: { asked: string; range: Place } | undefined;

const rangeAsked = ({ view, from = 'now-1h', until = 'now' }: Readonly<Record<string, unknown>>) =>
    JSON.stringify([view, from, until]);

export function noteAnswer(parameters: Readonly<Record<string, unknown>>, { from, until }: Place): void {
    const place = here({});
    const asked = rangeAsked(place);
    if (!from || !until || !('from' in parameters) || rangeAsked({ ...parameters, view: place.view }) !== asked) return;
    /* The range of some routes has no end unless one is given. */
    const isEndless = !place.until && Date.parse(until) > Date.now() + DAY_MS;
    answered = { asked, range: { from: place.from === '0' ? '0' : from, ...(isEndless ? {} : { until }) } };
}

/**
 * Tells "Copy link" what the view chose where the address is silent or relative, as parameters of the address.
 * The page's own `from` and `until` are fixed without it.
 */
export function useLasting(chosen: Place | undefined): void {
    useLayoutEffect(() => {
        const stated = Object.fromEntries(Object.entries(chosen ?? {}).filter(([, value]) => value !== undefined));
        choices.add(stated);
        return () => choices.delete(stated);
    }, [JSON.stringify(chosen)]);
}

/** This place, as it is shown. A time for which no answer has come is fixed by the browser's clock. */
export function lastingPlace(hasRange: boolean): Place {
    const stated = here({});
    const shown = answered?.asked === rangeAsked(stated) ? answered.range : {};
    const range = hasRange ? { from: stated.until ? undefined : 'now-1h', until: 'now', ...stated, ...shown } : stated;
    const place = Object.assign({}, range, ...choices, { live: '' }) as Record<string, string | undefined>;
    if (place.base_from) place.base_until ||= 'now';
    for (const name of ['from', 'until', 'base_from', 'base_until']) place[name] &&= fixTime(place[name]);
    return place;
}
