/* Copies a link that will show the same later. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { Popover } from '../parts/inputs';
import { lastingPlace } from '../state/lasting';
import { addressOf } from '../state/place';

function Copied({ hasRange }: { hasRange: boolean }) {
    const [link] = useState(() => new URL(addressOf(lastingPlace(hasRange)), location.href).href);
    const [isCopied, setCopied] = useState(false);
    const field = useRef<HTMLInputElement>(null);
    useLayoutEffect(() => {
        field.current!.focus();
        field.current!.select();
        /* Unlike navigator.clipboard, this is also there on plain HTTP. */
        setCopied(document.execCommand('copy'));
    }, []);
    return (
        <div class="lasting-link grid">
            <input ref={field} aria-label="Link" readOnly value={link} />
            <p class="note" role="status">
                {isCopied ? 'Copied.' : 'Copy it from here.'} Its times and releases are fixed.
            </p>
        </div>
    );
}

export const CopyLink = ({ hasRange }: { hasRange: boolean }) => (
    <Popover title="Copy link" icon="link">
        {() => <Copied hasRange={hasRange} />}
    </Popover>
);
