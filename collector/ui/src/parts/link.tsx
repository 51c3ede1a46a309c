import type { ComponentChildren } from 'preact';

import { addressOf, go, type Place } from '../state/place';

interface Props {
    to: Place;
    class?: string;
    title?: string;
    'aria-current'?: 'page';
    children: ComponentChildren;
}

/** A real link, which can be copied or opened in a new tab, but which a plain click follows without a reload. */
export function Link({ to, ...rest }: Props) {
    const follow = (event: MouseEvent) => {
        event.stopPropagation();
        if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
        event.preventDefault();
        go(to);
    };
    return <a href={addressOf(to)} onClick={follow} {...rest} />;
}
