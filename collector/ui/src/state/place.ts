/* All that a view shows follows from the page's query string, so any state can be linked to, and Back undoes it. */
import { Store, useStore } from './store';

export type Place = Readonly<Record<string, string | undefined>>;

/** What stays when one goes from one view to another. */
const SHARED = ['selector', 'from', 'until', 'live'];

/** Between these, the sample type stays too. */
const TYPED_VIEWS: unknown[] = ['explore', 'compare'];

const read = (): Place => Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value));
const current = new Store(read());
addEventListener('popstate', () => current.set(read()));

export const usePlace = (): Place => useStore(current);

export function addressOf(place: Place): string {
    const pairs = Object.entries(place).filter((pair): pair is [string, string] => Boolean(pair[1]));
    return pairs.length ? `?${new URLSearchParams(pairs)}` : location.pathname;
}

/** `replace` is for changes that come in streams, such as typing and panning, which would flood the history. */
export function go(place: Place, history: 'push' | 'replace' = 'push'): void {
    if (addressOf(place) === addressOf(current.value)) return;
    const pageOf = ({ view, recording, crash, crash_group }: Place) => [view, recording, !crash && !crash_group].join();
    const changesView = pageOf(place) !== pageOf(current.value);
    window.history[history === 'push' ? 'pushState' : 'replaceState'](null, '', addressOf(place));
    current.set(read());
    if (changesView) scrollTo(0, 0);
}

/** This place with some changes. An undefined or empty value removes its name. */
export const here = (changes: Place): Place => ({ ...current.value, ...changes });

export const change = (changes: Place, history?: 'push' | 'replace'): void => go(here(changes), history);

/** Another view of the same selection. */
export function inView(view: string | undefined, changes: Place = {}): Place {
    const isTyped = TYPED_VIEWS.includes(view) && TYPED_VIEWS.includes(current.value.view);
    const kept = isTyped ? [...SHARED, 'type'] : SHARED;
    return { view, ...Object.fromEntries(kept.map(name => [name, current.value[name]])), ...changes };
}

/** The parameters that every query takes. */
export const selectionOf = (place: Place): Place => ({
    selector: place.selector,
    from: place.from,
    until: place.until,
});
