const PATHS = {
    calendar: 'M2.5 3.5h11v10h-11zM2.5 6.5h11M5.5 2v3M10.5 2v3',
    check: 'M3 8.5l3.2 3L13 4.5',
    chevron: 'M4 6l4 4 4-4',
    clock: 'M8 2a6 6 0 100 12A6 6 0 008 2zm0 3v3.2l2 1.3',
    close: 'M4 4l8 8M12 4l-8 8',
    down: 'M8 3v10M4 9l4 4 4-4',
    download: 'M8 2v8M5 7l3 3 3-3M3 13h10',
    filter: 'M2 4h12M4.5 8h7M6.5 12h3',
    keyboard: 'M1.5 4h13v8h-13zM4 6.5h.1M6.7 6.5h.1M9.3 6.5h.1M12 6.5h.1M5 9.5h6',
    link: 'M6.5 9.5l3-3M7 4.5l1.3-1.3a3.1 3.1 0 014.5 4.5L11.5 9M9 11.5l-1.3 1.3a3.1 3.1 0 01-4.5-4.5L4.5 7',
    minus: 'M3 8h10',
    moon: 'M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7z',
    note: 'M3 2.5h10v11H3zM5.5 6h5M5.5 9h3',
    plus: 'M3 8h10M8 3v10',
    refresh: 'M13.3 9A5.4 5.4 0 1112 4.3L13.5 6M13.5 2.5V6H10',
    split: 'M8 14V9L4 5V2M8 9l4-4V2',
    sun:
        'M8 5.2a2.8 2.8 0 100 5.6 2.8 2.8 0 000-5.6zM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15' +
        'M3 3l1.1 1.1M11.9 11.9L13 13M3 13l1.1-1.1M11.9 4.1L13 3',
    swap: 'M2 5h11l-3-3M14 11H3l3 3',
    up: 'M8 13V3M4 7l4-4 4 4',
    upload: 'M8 10V2M5 5l3-3 3 3M3 13h10',
    warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
    return (
        <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
            <path d={PATHS[name]} />
        </svg>
    );
}

export function IconButton({ icon, title, onClick }: { icon: IconName; title: string; onClick: () => void }) {
    return (
        <button type="button" class="quiet square" title={title} aria-label={title} onClick={onClick}>
            <Icon name={icon} />
        </button>
    );
}
