/* What searches and pages a list. */
import { useLayoutEffect } from 'preact/hooks';

import { count } from '../format/units';
import type { List } from '../state/list';

export function ListSearch({ list, label }: { list: List; label: string }) {
    return (
        <input
            type="search"
            class="search"
            aria-label={label}
            placeholder={label}
            spellcheck={false}
            value={list.search}
            onInput={event => list.find(event.currentTarget.value)}
        />
    );
}

interface Props {
    list: List;
    total: number;
    beforeTurn?: () => void;
}

/** Says which rows are shown, unless that is all of them. */
export function Pager({ list: { offset, limit, turnTo }, total, beforeTurn }: Props) {
    const last = Math.max(0, Math.ceil(total / limit) - 1) * limit;
    /* Only a new total counts: after Back, the old one stands beside the new offset until the answer comes. */
    useLayoutEffect(() => {
        if (offset >= total && offset > 0) turnTo(last, 'replace');
    }, [total]);
    if (!offset && total <= limit) return null;
    const end = Math.min(offset + limit, total);
    const turn = (title: string, to: number, isPossible: boolean) => {
        const go = () => {
            beforeTurn?.();
            turnTo(to);
        };
        /* A disabled button would lose the focus. */
        return (
            <button aria-disabled={!isPossible} onClick={() => isPossible && go()}>
                {title}
            </button>
        );
    };
    return (
        <nav class="pager row" aria-label="Pages">
            <span class="note">{offset < total && `${count(offset + 1)}–${count(end)} of ${count(total)}`}</span>
            {turn('Previous', Math.min(offset - limit, last), offset > 0)}
            {turn('Next', end, end < total)}
        </nav>
    );
}
