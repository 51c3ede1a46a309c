/* The links to the views, and the keys that work everywhere. */
import { useEffect, useRef } from 'preact/hooks';

import { token } from '../api/client';
import type { Session } from '../api/replies';
import { refresh, requestsInFlight } from '../api/use_query';
import { IconButton } from '../parts/icon';
import { Link } from '../parts/link';
import { go, inView } from '../state/place';
import { useStore } from '../state/store';
import { toggleTheme, useTheme } from '../state/theme';
import { chooseFiles } from './upload';

interface Tab {
    name?: string;
    title: string;
}

const KEYS: [where: string, keys: [string, string][]][] = [
    [
        'Anywhere',
        [
            ['1 … 8', 'Go to a view'],
            ['F', 'Filter by label'],
            ['/', 'Search'],
            ['R', 'Refresh'],
            ['?', 'This list'],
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
];

function signOut(): void {
    token.set(null);
    location.reload();
}

const Progress = () => <div class="progress" data-active={useStore(requestsInFlight) > 0} />;

export function TopBar({ views, current, session }: { views: Tab[]; current?: Tab; session?: Session }) {
    const help = useRef<HTMLDialogElement>(null);
    const showHelp = () => help.current?.showModal();
    const theme = useTheme();
    useEffect(() => {
        const focus = (selector: string) => () => document.querySelector<HTMLElement>(selector)?.focus();
        const actions: Record<string, () => void> = {
            ...Object.fromEntries(views.map(({ name }, position) => [position + 1, () => go(inView(name))])),
            '/': focus('.search'),
            f: focus('.selector input'),
            r: refresh,
            '?': showHelp,
        };
        const onKeyDown = (event: KeyboardEvent) => {
            const isTyping = (event.target as Element).closest('input, select, dialog');
            if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
            event.preventDefault();
            actions[event.key]!();
        };
        addEventListener('keydown', onKeyDown);
        return () => removeEventListener('keydown', onKeyDown);
    }, []);

    return (
        <header class="top-bar">
            <Link to={{}} class="brand">
                <img src="assets/icon.svg" alt="" />
                Stackwell
            </Link>
            <nav aria-label="Views">
                {views.map(view => (
                    <Link key={view.title} to={inView(view.name)} aria-current={view === current ? 'page' : undefined}>
                        {view.title}
                    </Link>
                ))}
            </nav>
            {session?.tokens && (
                <>
                    <span class="note" aria-label="Tenant">
                        {session.tenant}
                    </span>
                    {session.user ? (
                        <span class="note" aria-label="Signed in as">
                            {session.user}
                        </span>
                    ) : (
                        <button class="quiet" onClick={signOut}>
                            Sign out
                        </button>
                    )}
                </>
            )}
            <IconButton icon="upload" title="Upload a profile" onClick={chooseFiles} />
            <IconButton icon="keyboard" title="Keyboard shortcuts" onClick={showHelp} />
            <IconButton
                icon={theme === 'dark' ? 'sun' : 'moon'}
                onClick={toggleTheme}
                title={`Switch to the ${theme === 'dark' ? 'light' : 'dark'} theme`}
            />
            <Progress />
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
        </header>
    );
}
