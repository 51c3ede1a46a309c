/* What is compared. Both sides share the page's filter; each adds its own labels, and the baseline may have its own time. */
import type { Side } from '../../api/diff';
import type { Answer, Labels } from '../../api/replies';
import { secondsOf } from '../../format/time';
import { plural } from '../../format/units';
import { IconButton } from '../../parts/icon';
import { Link } from '../../parts/link';
import { RangePicker } from '../../parts/range_picker';
import { SelectorInput } from '../../parts/selector_input';
import { change, here, type Place } from '../../state/place';
import { formatSelector, parseSelector, withLabels } from '../../state/selector';
import { CohortChip, cohortOf, NO_COHORT } from '../../parts/cohort';

const NO_SIDES: Place = { ...NO_COHORT, base: '', candidate: '', base_from: '', base_until: '', zoom: '' };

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

/** The last two versions, if there are two. They come in the collector's order of releases. */
export function releaseSides(versions: string[], labels: Labels): Place | undefined {
    const [base, candidate] = versions.slice(-2).map(version => withLabels('', { ...labels, version }));
    return candidate ? { base, candidate } : undefined;
}

export function Presets({ range, releases }: { range: Answer; releases?: Place }) {
    const [from, until] = [secondsOf(range.from), secondsOf(range.until)].map(Math.round) as [number, number];
    const presets: [string, Place | undefined][] = [
        ['The last two releases', releases],
        [
            'With the period before',
            from ? { base_from: String(2 * from - until), base_until: String(from) } : undefined,
        ],
        ['Slow render frames with the rest', { cohort: 'over_budget' }],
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
    const set = (changes: Place) => change({ base: place.base, candidate: place.candidate, ...changes });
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
