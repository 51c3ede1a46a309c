/* What could complete the text in a filter. The collector searches, and puts an exact match first. */
import type { Matcher } from '../state/selector';
import { get, type Parameters } from './client';
import type { LabelNames, LabelValues } from './replies';
import { useLoaded, type Query } from './use_query';

const LIMIT = 50;
/** A query waits this long for the next key. */
const TYPING_PAUSE_MS = 100;

/** A label's name, or with `value` a whole matcher. */
export type Suggestion = Pick<Matcher, 'name'> & Partial<Matcher>;

export interface Suggestions {
    shown: Suggestion[];
    /** Of all that match. */
    count: number;
}

async function valuesOf({ name, operator }: Matcher, search: Parameters, signal: AbortSignal): Promise<Suggestions> {
    const { values, count } = await get<LabelValues>(`labels/${encodeURIComponent(name)}/values`, search, signal);
    return { shown: values.map(value => ({ name, operator, value })), count };
}

/** Text without an operator may be part of a label's name, or of a service's. */
async function namesAndServices(search: Parameters, anyService: Parameters, signal: AbortSignal): Promise<Suggestions> {
    const [names, services] = await Promise.all([
        get<LabelNames>('labels', search, signal),
        search.q
            ? valuesOf({ name: 'service_name', operator: '=', value: '' }, { ...search, ...anyService }, signal)
            : { shown: [], count: 0 },
    ]);
    const listed = [...names.labels, ...names.attributes];
    const shown = [...[...new Set(listed)].map(name => ({ name })), ...services.shown];
    const leftOut = names.label_count + names.attribute_count - listed.length + services.count - services.shown.length;
    return { shown, count: shown.length + leftOut };
}

/**
 * For the value of `draft`, or without one for `text`; for nothing while `text` is undefined. `selectionWithout` gives
 * the selection without its matchers on one name.
 */
export function useSuggestions(
    text: string | undefined,
    draft: Matcher | undefined,
    selectionWithout: (name?: string) => Parameters,
): Query<Suggestions> {
    const search = { ...selectionWithout(draft?.name), q: draft?.value ?? text, limit: LIMIT };
    return useLoaded(text === undefined ? undefined : [draft?.name, draft?.operator, search], async signal => {
        if (search.q) await new Promise(resolve => setTimeout(resolve, TYPING_PAUSE_MS));
        return draft
            ? valuesOf(draft, search, signal)
            : namesAndServices(search, selectionWithout('service_name'), signal);
    });
}
