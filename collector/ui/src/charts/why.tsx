/* The answer to "why?" for a time that was brushed on a chart. The address's `why` says what the chart showed. */
import type { ComponentChildren } from 'preact';

import { get, type Parameters } from '../api/client';
import type { CrashList } from '../api/crashes';
import type { Diff } from '../api/diff';
import type { Contention, Types } from '../api/replies';
import { useLoaded } from '../api/use_query';
import { measureFormats } from '../format/measures';
import { functionKey, placeOf, shortName } from '../format/names';
import { count, duration, plural } from '../format/units';
import { cohortOf } from '../parts/cohort';
import { IconButton } from '../parts/icon';
import { Link } from '../parts/link';
import { inUsualOrder, typeTitle } from '../parts/type_picker';
import { change, inView, selectionOf, usePlace, type Place } from '../state/place';
import { fixedRange } from './lines';
import './charts.css';

/** A spike is held against a time as long as itself, but no shorter than this, so that the usual level shows. */
const BASE_SECONDS_MIN = 300;

/** It is drawn later, so that its links follow the address. */
type Answer = () => ComponentChildren;
type Ask = (place: Place, signal: AbortSignal) => Promise<Answer>;

const NO_SAMPLES: Answer = () => <p>This time has no samples that could tell.</p>;

/** `sides` are the comparison's own parameters of the address, and `against` describes its baseline. */
function blame(diff: Diff, sides: Place, against: string): Answer {
    if (!diff.candidate.total) return NO_SAMPLES;
    const [first] = diff.functions;
    const { value } = measureFormats(diff);
    const measure = diff.per === 'share' ? 'of the total' : 'per instance';
    const sentence = () => {
        if (!first || first.change <= 0) return `No function grew ${against}.`;
        const name = (
            <Link
                to={inView('explore', { ...cohortOf(sides), type: sides.type, function: functionKey(first) })}
                title={first.name}
            >
                <b>{shortName(first.name)}</b>
                {first.file && ` ${placeOf(first.file, first.line)}`}
            </Link>
        );
        if (!diff.base.total)
            return (
                <>
                    There is nothing to hold it against. The costliest is {name}, at {value(first.value)} {measure}.
                </>
            );
        return (
            <>
                {first.spike || first.finding === 'regressed'
                    ? 'It is '
                    : 'Nothing stands out. The largest growth is in '}
                {name}
                {first.scope === 'total' && ' and what it calls'}: {value(first.base_value)} → {value(first.value)}{' '}
                {measure}, {against}.
            </>
        );
    };
    return () => (
        <>
            <p>
                <span class="note">{typeTitle(diff.type)}:</span> {sentence()}
            </p>
            {diff.base.total !== 0 && (
                <Link class="button" to={inView('compare', sides)}>
                    All changes
                </Link>
            )}
        </>
    );
}

async function usualType(place: Place, signal: AbortSignal): Promise<string | undefined> {
    const { types } = await get<Types>('types', { ...selectionOf(place), spread: true }, signal);
    return inUsualOrder(types)[0]?.type;
}

const largestGrowth = (question: Parameters, signal: AbortSignal) =>
    get<Diff>('diff', { ...question, sort: 'change', limit: 1 }, signal);

const askSamples: Ask = async (place, signal) => {
    const type = place.why === 'samples:' ? await usualType(place, signal) : place.why;
    if (!type) return NO_SAMPLES;
    const [from, until] = fixedRange(place);
    const seconds = Math.ceil(Math.max(until - from, BASE_SECONDS_MIN));
    const question = {
        ...selectionOf(place),
        ...cohortOf(place),
        type,
        base_from: (from - seconds).toFixed(3),
        base_until: place.from,
        widen: true,
    };
    // A spike hardly shows in shares if the function was the costliest anyway, but only they need no durations.
    let diff = await largestGrowth({ ...question, per: 'instance_second' }, signal);
    if (diff.candidate.total && !diff.candidate.seconds)
        diff = await largestGrowth({ ...question, per: 'share' }, signal);
    const { base, candidate, per } = diff;
    const times = { from: candidate.from, until: candidate.until, base_from: base.from, base_until: base.until };
    return blame(diff, { ...cohortOf(place), ...times, type, per }, `against the ${duration(seconds * 1e9)} before`);
};

const askRenderFrames: Ask = async (place, signal) => {
    const sides = { type: await usualType(place, signal), cohort: 'over_budget' };
    const diff = sides.type && (await largestGrowth({ ...selectionOf(place), ...sides }, signal));
    if (diff && diff.candidate.total) return blame(diff, sides, 'in slow render frames against the rest');
    return askSamples({ ...place, why: 'samples:' }, signal);
};

const askWaits: Ask = async (place, signal) => {
    const { holders, blocked_ns: whole } = await get<Contention>(
        'contention',
        { ...selectionOf(place), limit: 1 },
        signal,
    );
    const [first] = holders;
    if (!first) return () => <p>No wait of this time names who held its lock.</p>;
    return () => (
        <p>
            <b title={first.name}>{shortName(first.name) || 'An unnamed holder'}</b> held the lock for{' '}
            {duration(first.blocked_ns)} of the {duration(whole)} blocked.
        </p>
    );
};

/** Those of the Crashes view, whose chart has only the open groups unless it is told otherwise. */
function crashFilters({ view, state = 'open', handled, new: isNew, search }: Place): Place {
    return view === 'crashes' ? { state: state === 'any' ? '' : state, handled, new: isNew, q: search?.trim() } : {};
}

const askCrashes: Ask = async (place, signal) => {
    const question = { ...selectionOf(place), ...crashFilters(place), sort: 'count', limit: 1 };
    const { groups, count: whole } = await get<CrashList>('crashes', question, signal);
    const [first] = groups;
    if (!first) return () => <p>This time has no crashes.</p>;
    return () => (
        <p>
            <Link to={inView('crashes', { crash_group: first.id })}>
                <b>{first.title}</b>
            </Link>{' '}
            is {count(first.count)} of the {plural(whole, 'crash', 'crashes')}.
        </p>
    );
};

/** Any other subject is a sample type, which cannot end in a colon. `samples:` is the most telling one there is. */
const SUBJECTS = new Map([
    ['render_frames:', askRenderFrames],
    ['waits:', askWaits],
    ['crashes:', askCrashes],
]);

export function Why() {
    const place = usePlace();
    const isAsked = place.why !== undefined && fixedRange(place).every(Number.isFinite);
    const { why } = place;
    const question = [why, selectionOf(place), cohortOf(place), crashFilters(place)];
    const {
        data: answer,
        error,
        loading,
    } = useLoaded(isAsked ? question : undefined, signal => (SUBJECTS.get(why!) ?? askSamples)(place, signal));
    if (!isAsked) return null;
    return (
        <section class="why" aria-label="Why" aria-live="polite" aria-busy={loading}>
            <h2>Why?</h2>
            {error ? <p class="bad">{error.message}</p> : loading ? <p class="note">Looking…</p> : answer?.()}
            <IconButton icon="close" title="Close the answer" onClick={() => change({ why: '' })} />
        </section>
    );
}
