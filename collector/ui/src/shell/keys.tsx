/* The keys that work everywhere, and the list of all keys. */
import { useLayoutEffect, useRef } from 'preact/hooks';

import { refresh } from '../api/use_query';
import { IconButton } from '../parts/icon';
import { go, inView } from '../state/place';

const KEYS: [where: string, keys: [string, string][]][] = [
    [
        'Anywhere',
        [
            ['1 … 9, 0', 'Go to a view, in the order of the tabs'],
            ['F', 'Filter by label'],
            ['T', 'Choose the time range'],
            ['/', 'Search'],
            ['C', 'Copy a link that lasts'],
            ['R', 'Refresh'],
            ['?', 'This list'],
        ],
    ],
    [
        'Filter',
        [
            ['↑ ↓', 'Choose a suggestion'],
            ['Enter', 'Apply'],
            ['⌫', 'Edit the last label'],
            ['Esc', 'Cancel'],
        ],
    ],
    [
        'Flame graph',
        [
            ['← → ↑ ↓', 'Move'],
            ['Enter', 'Zoom in'],
            ['Esc', 'Zoom out'],
        ],
    ],
    [
        'Timeline',
        [
            ['W S', 'Zoom'],
            ['A D', 'Pan'],
            ['← → ↑ ↓', 'Select'],
            ['Enter', 'Zoom to the selection'],
            ['Esc', 'Show all'],
        ],
    ],
    [
        'Tables',
        [
            ['↑ ↓', 'Move'],
            ['Enter', 'Open the row'],
        ],
    ],
    [
        'Heat map',
        [
            ['← ↑ ↓ →', 'Move, and with Shift mark a stretch'],
            ['Enter', 'Choose it'],
            ['Esc', 'Clear it'],
        ],
    ],
];

const TAKES_KEYS = 'input:not([type=checkbox], [type=radio]), textarea, select, dialog';

const find = (selector: string) => document.querySelector<HTMLElement>(selector);

function press(selector: string): void {
    find(selector)?.focus();
    find(selector)?.click();
}

export function Keys({ views }: { views: (string | undefined)[] }) {
    const help = useRef<HTMLDialogElement>(null);
    const showHelp = () => help.current?.showModal();
    useLayoutEffect(() => {
        const actions: Record<string, () => void> = {
            ...Object.fromEntries(views.slice(0, 10).map((name, at) => [(at + 1) % 10, () => go(inView(name))])),
            '/': () => find('.search')?.focus(),
            f: () => find('.selector input')?.focus(),
            t: () => press('.selection-bar .popover > button'),
            c: () => press('.top-bar .popover > button'),
            r: refresh,
            '?': showHelp,
        };
        const onKeyDown = (event: KeyboardEvent) => {
            const act = actions[event.key.toLowerCase()];
            const isTaken = event.defaultPrevented || (event.target as Element).closest(TAKES_KEYS);
            if (!act || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
            event.preventDefault();
            act();
        };
        addEventListener('keydown', onKeyDown);
        return () => removeEventListener('keydown', onKeyDown);
    }, []);
    return (
        <>
            <IconButton icon="keyboard" title="Keyboard shortcuts" onClick={showHelp} />
            <dialog ref={help} aria-label="Keyboard shortcuts">
                <h2>Keyboard shortcuts</h2>
                <div class="shortcuts">
                    {KEYS.map(([where, keys]) => (
                        <div>
                            <h3>{where}</h3>
                            <dl class="facts">
                                {keys.map(([key, does]) => (
                                    <>
                                        <dt>
                                            <kbd>{key}</kbd>
                                        </dt>
                                        <dd>{does}</dd>
                                    </>
                                ))}
                            </dl>
                        </div>
                    ))}
                </div>
                <button onClick={() => help.current?.close()}>Close</button>
            </dialog>
        </>
    );
}
