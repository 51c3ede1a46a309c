/* All that a view shows follows from the page's query string, so any state can be linked to, and Back undoes it. */
import { Kept } from './storage';
import { Store, useStore } from './store';

export type Place = Readonly<Record<string, string | undefined>>;

/** What stays when one goes from one view to another. */
const SHARED = ['selector', 'from', 'until', 'live'];

/** Between these, the sample type stays too. */
const TYPED_VIEWS: unknown[] = ['explore', 'compare'];

/* A page cannot remove entries from the tab's history. So each is marked with the turn of the user who made it, and is
 * emptied if it is visited in a later turn. A link that has just been opened has no mark, and is for whoever signs in. */
const turn = new Kept('sessionStorage', 'stackwell.turn');
const mark = () => ({ turn: Number(turn.get()) });

function read(): Place {
    const marked = history.state as { turn: number } | null;
    if (marked && marked.turn !== mark().turn) history.replaceState(mark(), '', location.pathname);
    return Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value));
}

const current = new Store(read());
addEventListener('popstate', () => current.set(read()));

export const usePlace = (): Place => useStore(current);

export function claimAddress(): void {
    if (!history.state) history.replaceState(mark(), '');
}

export function disownAddresses(): void {
    turn.set(String(mark().turn + 1));
    current.set(read());
}

export function addressOf(place: Place): string {
    const pairs = Object.entries(place).filter((pair): pair is [string, string] => Boolean(pair[1]));
    return pairs.length ? `?${new URLSearchParams(pairs)}` : location.pathname;
}

/** `replace` is for changes that come in streams, such as typing and panning, which would flood the history. */
export function go(place: Place, history: 'push' | 'replace' = 'push'): void {
    if (addressOf(place) === addressOf(current.value)) return;
    const pageOf = ({ view, recording, crash, crash_group }: Place) => [view, recording, !crash && !crash_group].join();
    const changesView = pageOf(place) !== pageOf(current.value);
    claimAddress();
    window.history[history === 'push' ? 'pushState' : 'replaceState'](mark(), '', addressOf(place));
    current.set(read());
    if (changesView) scrollTo(0, 0);
}

/** This place with some changes. An undefined or empty value removes its name. Another selection starts each list
 * from its first page. */
export function here(changes: Place): Place {
    const differs = (name: string) => name in changes && (changes[name] ?? '') !== (current.value[name] ?? '');
    const isSameSelection = !['selector', 'from', 'until'].some(differs);
    const kept = Object.entries(current.value).filter(([name]) => isSameSelection || !name.startsWith('offset'));
    return { ...Object.fromEntries(kept), ...changes };
}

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
