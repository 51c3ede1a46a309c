/* Uploads files that are dropped anywhere on the page, or chosen. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { asError, post } from '../api/client';
import type { Receipt } from '../api/replies';
import { refresh } from '../api/use_query';
import { Link } from '../parts/link';
import { go } from '../state/place';
import { Store, useStore } from '../state/store';

const pending = new Store<File[]>([]);

export function pickFiles(take: (files: File[]) => void): void {
    const input = Object.assign(document.createElement('input'), { type: 'file', multiple: true });
    input.onchange = () => take([...(input.files ?? [])]);
    input.click();
}

export const chooseFiles = (): void => pickFiles(files => pending.set(files));

/** Whether files are being dragged over the page. */
function useDrop(): boolean {
    const [dragging, setDragging] = useState(false);
    useLayoutEffect(() => {
        const listening = new AbortController();
        const follow = (event: DragEvent) => {
            if (!event.dataTransfer?.types.includes('Files')) return;
            event.preventDefault();
            setDragging(event.type === 'dragover');
            if (event.type === 'drop') pending.set([...event.dataTransfer.files]);
        };
        for (const name of ['dragover', 'dragleave', 'drop'] as const) {
            addEventListener(name, follow, { signal: listening.signal });
        }
        return () => listening.abort();
    }, []);
    return dragging;
}

function Outcome({ outcome }: { outcome: Receipt | Error }) {
    if (outcome instanceof Error)
        return (
            <span class="bad" role="alert">
                {outcome.message}
            </span>
        );
    if (!outcome.id) return <span class="note">It holds nothing to store.</span>;
    return (
        <>
            <Link to={{ recording: outcome.id }}>
                {outcome.duplicate ? 'Already stored' : 'Stored'} as {outcome.format}
            </Link>
            {outcome.warnings.map(warning => (
                <p class="note">{warning}</p>
            ))}
        </>
    );
}

function UploadForm({ files }: { files: File[] }) {
    const dialog = useRef<HTMLDialogElement>(null);
    const [outcomes, setOutcomes] = useState<(Receipt | Error)[]>([]);
    const [busy, setBusy] = useState(false);
    const close = () => dialog.current?.close();
    useLayoutEffect(() => dialog.current?.showModal(), []);

    const upload = async (event: Event) => {
        event.preventDefault();
        const service = (new FormData(event.currentTarget as HTMLFormElement).get('service') as string).trim();
        const parameters = { service, once: 'true' };
        setBusy(true);
        const done: (Receipt | Error)[] = [];
        for (const [position, file] of files.entries()) {
            const earlier = outcomes[position];
            const isStored = earlier && !(earlier instanceof Error);
            done.push(isStored ? earlier : await post<Receipt>('ingest', parameters, file).catch(asError));
            setOutcomes([...done, ...outcomes.slice(done.length)]);
        }
        setBusy(false);
        refresh();
        const only = done.length === 1 ? done[0]! : undefined;
        if (only instanceof Error || !only?.id || only.duplicate || only.warnings.length) return;
        close();
        go({ recording: only.id });
    };
    const finished = outcomes.length === files.length && !outcomes.some(outcome => outcome instanceof Error);
    return (
        <dialog
            ref={dialog}
            aria-label="Upload"
            /* The event comes late, perhaps after the next files. */
            onClose={() => pending.value === files && pending.set([])}
            onClickCapture={event => (event.target as Element).closest('a') && close()}
        >
            <form onSubmit={event => void upload(event)}>
                <h2>Upload</h2>
                <ul class="files">
                    {files.map((file, i) => (
                        <li>
                            <b>{file.name}</b> {outcomes[i] && <Outcome outcome={outcomes[i]} />}
                        </li>
                    ))}
                </ul>
                <label>
                    Service <input name="service" defaultValue={files[0]!.name.split('.')[0]} autofocus />
                </label>
                <div class="row">
                    {!finished && (
                        <button class="primary" disabled={busy}>
                            {busy ? 'Uploading…' : 'Upload'}
                        </button>
                    )}
                    <button type="button" onClick={close}>
                        Close
                    </button>
                </div>
            </form>
        </dialog>
    );
}

export function UploadDialog() {
    const files = useStore(pending);
    return (
        <>
            {useDrop() && <div class="drop-target">Drop to upload</div>}
            {files.length > 0 && <UploadForm key={files} files={files} />}
        </>
    );
}
