/* Small controls. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { asError, download, type Parameters } from '../api/client';
import { Icon, type IconName } from './icon';

export type Choice = readonly [value: string, title: string];

interface ChoiceProps {
    label: string;
    choices: readonly Choice[];
    value: string | undefined;
    onChange: (value: string) => void;
}

export function Select({ label, choices, value = '', onChange }: ChoiceProps) {
    const all = choices.some(([known]) => known === value) ? choices : [...choices, [value, value] as const];
    return (
        <label class="field">
            <span>{label}</span>
            <select aria-label={label} value={value} onChange={event => onChange(event.currentTarget.value)}>
                {all.map(([choice, title]) => (
                    <option key={choice} value={choice}>
                        {title}
                    </option>
                ))}
            </select>
        </label>
    );
}

export function Segments({ label, choices, value = '', onChange }: ChoiceProps) {
    return (
        <div class="segments" role="group" aria-label={label}>
            {choices.map(([choice, title]) => (
                <button key={choice} aria-pressed={choice === value} onClick={() => onChange(choice)}>
                    {title}
                </button>
            ))}
        </div>
    );
}

interface PopoverProps {
    title: string;
    label?: string;
    icon: IconName;
    children: (close: () => void) => ComponentChildren;
}

const MENU_MARGIN = 8;

/** As a menu's `ref`: moves it sideways until all of it is on the screen. */
export function keepInView(menu: HTMLElement | null): void {
    if (!menu) return;
    /* A ref is set before its element has joined the page. */
    queueMicrotask(() => {
        const { left, right } = menu.getBoundingClientRect();
        const room = document.documentElement.clientWidth - MENU_MARGIN - right;
        menu.style.translate = `${Math.max(MENU_MARGIN - left, Math.min(0, room))}px`;
    });
}

export function Popover({ title, label, icon, children }: PopoverProps) {
    const [open, setOpen] = useState(false);
    const box = useRef<HTMLDivElement>(null);
    const close = () => {
        setOpen(false);
        box.current?.querySelector('button')?.focus();
    };
    useLayoutEffect(() => {
        const leave = (event: Event) => box.current?.contains(event.target as Node) || setOpen(false);
        const listening = new AbortController();
        for (const name of ['pointerdown', 'focusin']) addEventListener(name, leave, { signal: listening.signal });
        return () => listening.abort();
    }, []);
    return (
        <div class="popover" ref={box} onKeyDown={event => event.key === 'Escape' && close()}>
            <button aria-expanded={open} aria-label={label && `${label}: ${title}`} onClick={() => setOpen(!open)}>
                <Icon name={icon} /> <span class="title">{title}</span> <Icon name="chevron" />
            </button>
            {open && (
                <div class="menu" ref={keepInView}>
                    {children(close)}
                </div>
            )}
        </div>
    );
}

export interface FileChoice {
    title: string;
    path: string;
    parameters: Parameters;
}

export function DownloadMenu({ title = 'Export', files }: { title?: string; files: FileChoice[] }) {
    const [error, setError] = useState<Error>();
    const save = ({ path, parameters }: FileChoice, close: () => void) => {
        setError(undefined);
        download(path, parameters).then(close, (thrown: unknown) => setError(asError(thrown)));
    };
    return (
        <Popover title={title} icon="download">
            {close => (
                <>
                    {files.map(file => (
                        <button class="quiet" onClick={() => save(file, close)}>
                            {file.title}
                        </button>
                    ))}
                    {error && (
                        <p class="bad" role="alert">
                            {error.message}
                        </p>
                    )}
                </>
            )}
        </Popover>
    );
}
