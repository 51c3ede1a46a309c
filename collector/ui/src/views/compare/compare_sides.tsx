/* What is compared. Both sides share the page's filter; each adds its own labels, and the baseline may have its own time. */
import type { Side } from '../../api/diff';
import type { Releases } from '../../api/releases';
import type { Answer, Frames } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { secondsOf } from '../../format/time';
import { plural } from '../../format/units';
import { IconButton } from '../../parts/icon';
import { Link } from '../../parts/link';
import { RangePicker } from '../../parts/range_picker';
import { SelectorInput } from '../../parts/selector_input';
import { change, here, selectionOf, usePlace, type Place } from '../../state/place';
import { formatSelector, parseSelector, withLabels } from '../../state/selector';
import { CohortChip, cohortOf, hasCohort, NO_COHORT } from '../../parts/cohort';

const NO_SIDES: Place = { ...NO_COHORT, base: '', candidate: '', base_from: '', base_until: '', zoom: '', offset: '' };

function narrowed(shared: string | undefined, own: string | undefined): string | undefined {
    const [common, added] = [parseSelector(shared), parseSelector(own)];
    if (!common || !added) return common ? own : shared;
    return formatSelector([...common.filter(({ name }) => !added.some(other => other.name === name)), ...added]);
}

/** The parameters of /v1/diff that choose the two sides. */
export function sidesOf(place: Place): Place {
    const [selector, baseSelector] = [place.candidate, place.base].map(own => narrowed(place.selector, own));
    return {
        ...cohortOf(place),
        selector,
        from: place.from,
        until: place.until,
        base_selector: baseSelector === selector ? undefined : baseSelector || '{}',
        base_from: place.base_from,
        base_until: place.base_from && (place.base_until ?? 'now'),
    };
}

/** One side alone, as the parameters of a query or of Explore. */
export function sideOf(place: Place, isBase: boolean): Place {
    const own = { ...cohortOf(place), selector: narrowed(place.selector, isBase ? place.base : place.candidate) };
    const { base_from: from, base_until: until } = place;
    if (isBase && from) return { ...own, from, until };
    const isRest = isBase && hasCohort(place) && place.base === place.candidate;
    return { ...own, from: place.from, until: place.until, ...(isRest && { outside: place.outside ? '' : 'true' }) };
}

/**
 * The last two releases, if only one of the selected services has two. That service goes into the page's filter and
 * not into the sides, where it would override a later change of the filter.
 */
export function lastReleases({ releases, release_count: total }: Releases, selector: string | undefined) {
    const followed = releases.filter((release, i) => release.service_name === releases[i + 1]?.service_name);
    const [newest] = followed;
    const isOneService = releases[0]?.service_name === releases.at(-1)?.service_name;
    if (!newest || newest.service_name !== followed.at(-1)!.service_name || (total > releases.length && !isOneService))
        return undefined;
    const service = newest.service_name;
    const [candidate, base] = releases
        .slice(releases.indexOf(newest))
        .map(({ version }) => withLabels('', { version }));
    return { service, sides: { selector: withLabels(selector, { service_name: service }), base, candidate } };
}

export function Presets({ range, hasReleases }: { range?: Answer; hasReleases: boolean }) {
    const [from = 0, until = 0] = range ? [range.from, range.until].map(time => Math.round(secondsOf(time))) : [];
    const frames = useQuery<Frames>('frames', { ...selectionOf(usePlace()), limit: 1 }).data;
    const presets: [string, Place | undefined][] = [
        // They are what an address without sides means, so they follow the filter.
        ['The last two releases', hasReleases ? {} : undefined],
        [
            'With the period before',
            from ? { base_from: String(2 * from - until), base_until: String(from) } : undefined,
        ],
        ['Slow render frames with the rest', frames?.over_budget ? { cohort: 'over_budget' } : undefined],
    ];
    return (
        <>
            {presets.map(
                ([title, sides]) =>
                    sides && (
                        <Link class="button" to={here({ ...NO_SIDES, ...sides })}>
                            {title}
                        </Link>
                    ),
            )}
        </>
    );
}

export function SidePickers({ place, base, candidate }: { place: Place; base?: Side; candidate?: Side }) {
    const set = (changes: Place) =>
        change({ selector: place.selector, base: place.base, candidate: place.candidate, ...changes });
    const size = (side: Side | undefined) => (
        <span class="note">
            {side && `${plural(side.uploads, 'upload')} from ${plural(side.instances, 'instance')}`}
        </span>
    );
    const baseRange = place.base_from
        ? { from: place.base_from, until: place.base_until }
        : { from: place.from, until: place.until };
    const swap = () =>
        set({
            base: place.candidate,
            candidate: place.base,
            ...(place.base_from ? { ...baseRange, base_from: place.from ?? 'now-1h', base_until: place.until } : {}),
        });
    return (
        <div class="sides">
            <div role="group" aria-label="Baseline">
                <h3>Baseline {size(base)}</h3>
                <div class="row">
                    <SelectorInput
                        label="Baseline labels"
                        selector={place.base}
                        within={place.selector}
                        {...baseRange}
                        onChange={text => set({ base: text })}
                    />
                    <RangePicker
                        label="Baseline time"
                        title={place.base_from ? undefined : 'Same time'}
                        unset="Same time"
                        {...baseRange}
                        onChange={(from, until) => set({ base_from: from, base_until: until })}
                    />
                </div>
            </div>
            <IconButton icon="swap" title="Swap the sides" onClick={swap} />
            <div role="group" aria-label="Candidate">
                <h3>Candidate {size(candidate)}</h3>
                <div class="row">
                    <SelectorInput
                        label="Candidate labels"
                        selector={place.candidate}
                        within={place.selector}
                        from={place.from}
                        until={place.until}
                        onChange={text => set({ candidate: text })}
                    />
                    <CohortChip />
                </div>
            </div>
        </div>
    );
}
