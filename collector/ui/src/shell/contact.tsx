/* Keeps in touch with the collector, and says when no answer comes. */
import { useLayoutEffect } from 'preact/hooks';

import { checkContact, silentSince } from '../api/contact';
import { clock } from '../format/time';
import { Icon } from '../parts/icon';
import { usePlace } from '../state/place';
import { session } from '../state/session';
import { useStore } from '../state/store';

export function Contact() {
    const since = useStore(silentSince);
    /* A proxy's user can change at any time, without a word to this page. */
    const check = () => void ((!session.value || session.value.user) && checkContact());
    useLayoutEffect(check, [usePlace()]);
    useLayoutEffect(() => {
        addEventListener('focus', check);
        return () => removeEventListener('focus', check);
    }, []);
    if (since === undefined) return null;
    return (
        <p class="notice silence" role="alert">
            <Icon name="warning" />
            No answer from the collector since {clock(since)}. What you see is older. The page goes on trying.
        </p>
    );
}
