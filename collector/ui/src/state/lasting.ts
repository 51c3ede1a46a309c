/* An address leaves things open, such as "the last hour" and "the last two releases". A link that lasts fixes them. */
import { useLayoutEffect } from 'preact/hooks';

import { here, type Place } from './place';

const choices = new Set<Place>();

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

export const lastingPlace = (): Place => here(Object.assign({}, ...choices) as Place);
